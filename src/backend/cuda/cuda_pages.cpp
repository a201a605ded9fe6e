#include "backend/cuda/cuda_pages.hpp"

#include "backend/cuda/status.hpp"
#include "kernels/batch/launch.hpp"

namespace gridgemm::detail {

void CudaPages::launch(const char* what, const auto& kernel) const {
  const UseGpu use(gpu_);
  kernel();
  check_cuda(cudaGetLastError(), what);
}

void CudaPages::run(const kernels::Gathering& work) {
  launch("gathering pages", [&] { kernels::run(stream_, work); });
}

void CudaPages::run(const kernels::Totalling& work) {
  launch("adding up rows", [&] { kernels::run(stream_, work); });
}

Index CudaPages::longest_fused_k() const {
  Index k = 0;
  launch("loading the fused reduction",
         [&] { k = kernels::longest_fused_k(attribute(gpu_, cudaDevAttrMaxSharedMemoryPerBlockOptin)); });
  return k;
}

Index CudaPages::fuse(const kernels::FusedSquares& work) {
  Index rows = 0;
  launch("the fused reduction",
         [&] { rows = kernels::fuse(stream_, work, attribute(gpu_, cudaDevAttrMultiProcessorCount)); });
  return rows;
}

}  // namespace gridgemm::detail
