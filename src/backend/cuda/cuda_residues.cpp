#include "backend/cuda/cuda_residues.hpp"

#include "backend/cuda/status.hpp"
#include "core/clock.hpp"
#include "kernels/residue/launch.hpp"

namespace gridgemm::detail {
namespace {

using kernels::Planes;

bool portable_kernels_wanted() {
  const char* setting = std::getenv("GRIDGEMM_PORTABLE_KERNELS");  // NOLINT(concurrency-mt-unsafe)
  return setting != nullptr && std::string_view(setting) == "1";
}

CUtensorMap tensor_map(const Planes& planes, int count) {
  static const auto encode =
      reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(driver_function("cuTensorMapEncodeTiled"));
  const std::array<cuuint64_t, 3> extents{
      cuuint64_t(planes.length), narrow<std::uint32_t>(narrow<int>(planes.lines)), cuuint64_t(count)};
  const std::array<cuuint64_t, 2> strides{cuuint64_t(planes.ld), cuuint64_t(planes.plane)};
  const std::array<cuuint32_t, 3> box{kernels::hopper_box, kernels::hopper_box, 1};
  const std::array<cuuint32_t, 3> steps{1, 1, 1};
  CUtensorMap map{};
  const CUresult status =
      encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 3, planes.data, extents.data(), strides.data(), box.data(),
             steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS) throw failure("cuTensorMapEncodeTiled failed with status {}", int(status));
  return map;
}

}  // namespace

CudaResidues::CudaResidues(int gpu, cudaStream_t compute, cudaStream_t store, cublasLtHandle_t lt)
    : gpu_(gpu),
      compute_(compute),
      store_(store),
      lt_(lt),
      multiprocessors_(attribute(gpu, cudaDevAttrMultiProcessorCount)),
      fused_(capability(gpu) == 90 && !portable_kernels_wanted()) {}

void CudaResidues::split(const kernels::SplitCall& call, const kernels::Moduli& moduli) {
  const UseGpu use(gpu_);
  kernels::split(compute_, call, moduli.split);
  check_cuda(cudaGetLastError(), "splitting into residues");
}

void CudaResidues::take_magnitudes(const kernels::SplitCall& call, int planes) {
  const UseGpu use(gpu_);
  kernels::take_magnitudes(compute_, call, planes);
  check_cuda(cudaGetLastError(), "taking magnitudes");
}

void CudaResidues::multiply(const kernels::PlaneProduct& call, const kernels::ModulusTable& moduli) {
  const UseGpu use(gpu_);
  const int planes = moduli.planes;
  if (fused_) {
    kernels::multiply_on_hopper(compute_, tensor_map(call.x, planes), tensor_map(call.y, planes), call,
                                moduli, multiprocessors_);
  } else {
    multiply_in_blocks(call, moduli);
  }
  if (call.infinities) kernels::mark_infinities(compute_, call, planes);
  check_cuda(cudaGetLastError(), "multiplying residues");
}

void CudaResidues::multiply_in_blocks(const kernels::PlaneProduct& call,
                                      const kernels::ModulusTable& moduli) {
  constexpr Index side = 4096;
  const Index widest = std::min(round_up(call.y.lines, 16), side);
  // Half of the workspace is for a block's products, and half for cuBLASLt.
  const Index half = call.workspace_bytes / 2;
  const Index tallest = std::min(half / 4 / widest, side);
  for (Index i = 0; i < call.x.lines; i += tallest) {
    for (Index j = 0; j < call.y.lines; j += widest) {
      const Index length = std::min(widest, call.y.lines - j);
      const Shape shape{round_up(length, 16), std::min(tallest, call.x.lines - i), call.x.length};
      BlasCall block{.shape = shape,
                     .op_a = Op::t,
                     .lda = call.y.ld,
                     .ldb = call.x.ld,
                     .c = call.workspace,
                     .ldc = shape.m};
      const Matmul matmul(block, {CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I},
                          {call.workspace + half, std::size_t(half)});
      for (int p = 0; p < moduli.planes; ++p) {
        block.a = call.y.line(p, j);
        block.b = call.x.line(p, i);
        run(matmul, fastest_kernel(matmul, block, half), block);
        const kernels::Modulus& modulus = moduli.of.at(p);
        for (kernels::Target target : std::span(call.targets).first(call.target_count)) {
          Planes& sums = target.sums;
          if (i >= sums.lines || j >= sums.length) continue;
          sums = {sums.line(p, i) + j * (modulus.value == 0 ? 4 : 1), std::min(shape.n, sums.lines - i),
                  std::min(length, sums.length - j), sums.ld};
          kernels::accumulate(compute_, reinterpret_cast<const std::int32_t*>(block.c), block.ldc, target,
                              modulus);
        }
      }
    }
  }
}

// cuBLASLt's first suggestion is often far from its best, so for a large block they are timed, once. All are
// exact.
const cublasLtMatmulAlgo_t& CudaResidues::fastest_kernel(const Matmul& matmul, const BlasCall& block,
                                                         Index workspace_bytes) {
  const auto [m, n, k] = block.shape;
  const std::array key{m, n, k, block.lda, workspace_bytes};
  if (const auto known = fastest_.find(key); known != fastest_.end()) return known->second;

  const auto candidates = matmul.kernels(lt_, 8);
  if (candidates.empty()) throw failure("cuBLASLt has no 8-bit GEMM for GPU {}", gpu_);
  const auto seconds = [&](const cublasLtMatmulAlgo_t& kernel, int runs) {
    const Stopwatch watch;
    for (int i = 0; i < runs; ++i) run(matmul, kernel, block);
    check_cuda(cudaStreamSynchronize(compute_), "timing an 8-bit GEMM");
    return watch.seconds();
  };
  std::pair<double, std::size_t> best{HUGE_VAL, 0};
  for (std::size_t i = 0; m * n * k >= Index{1} << 34 && i < candidates.size(); ++i) {
    seconds(candidates[i], 1);
    best = std::min(best, {seconds(candidates[i], 4), i});
  }
  if (fastest_.size() >= 256) fastest_.clear();
  return fastest_[key] = candidates[best.second];
}

void CudaResidues::run(const Matmul& matmul, const cublasLtMatmulAlgo_t& kernel,
                       const BlasCall& block) const {
  const std::int32_t one = 1;
  const std::int32_t zero = 0;
  matmul.run(lt_, compute_, kernel, &one, block.a, block.b, &zero, block.c);
}

void CudaResidues::widen(const kernels::Residues& from, const kernels::Residues& to, int planes) {
  const UseGpu use(gpu_);
  kernels::widen(store_, from, to, planes);
  check_cuda(cudaGetLastError(), "gathering residues");
}

void CudaResidues::rebuild(const kernels::RebuildCall& call, const kernels::Moduli& moduli) {
  const UseGpu use(gpu_);
  kernels::rebuild(store_, call, moduli);
  check_cuda(cudaGetLastError(), "rebuilding from residues");
}

void CudaResidues::assess(const kernels::AssessCall& call) {
  const UseGpu use(gpu_);
  kernels::assess(store_, call);
  check_cuda(cudaGetLastError(), "assessing the magnitudes' product");
}

}  // namespace gridgemm::detail
