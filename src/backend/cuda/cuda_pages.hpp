#pragma once

#include "backend/page_kernels.hpp"
#include "kernels/launch.hpp"

namespace gridgemm::detail {

class CudaPages final : public PageKernels {
 public:
  CudaPages(int gpu, cudaStream_t stream) : gpu_(gpu), stream_(stream) {}

  void run(const kernels::Gathering& work) override;
  void run(const kernels::Totalling& work) override;
  [[nodiscard]] Index longest_fused_k() const override;
  Index fuse(const kernels::FusedSquares& work) override;

 private:
  void launch(const char* what, const auto& kernel) const;

  int gpu_;
  cudaStream_t stream_;
};

}  // namespace gridgemm::detail
