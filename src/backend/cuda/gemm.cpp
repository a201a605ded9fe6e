#include "backend/cuda/gemm.hpp"

#include "backend/cuda/matmul.hpp"

namespace gridgemm::detail {

CudaGemm::CudaGemm(int gpu, cudaStream_t stream)
    : stream_(stream), multiprocessors_(attribute(gpu, cudaDevAttrMultiProcessorCount)) {
  cublasHandle_t handle = nullptr;
  check_cublas(cublasCreate(&handle), "cublasCreate");
  blas_ = owned_on(gpu, handle, cublasDestroy);
  check_cublas(cublasSetStream(handle, stream), "cublasSetStream");
}

void CudaGemm::operator()(const BlasCall& call) {
  if (call.precision == Precision::tf32 || call.precision == Precision::bf16) return call_tensor_cores(call);
  if (call.precision == Precision::vendor || call.count > 1 || !call_with_large_tiles(call))
    call_cublas(call);
}

// A long DGEMM is limited by power, and large tiles spend the least of it. For many shapes cuBLAS picks small
// ones all the same, and is a sixth slower. So a product with tiles enough for several waves gets the kernel
// that cuBLAS would pick for a very large one.
bool CudaGemm::call_with_large_tiles(const BlasCall& call) {
  constexpr Index tile = 128;
  constexpr Index large = 16384;
  const auto [m, n, k] = call.shape;
  const auto aligned = [](const std::byte* data, Index ld) {
    return reinterpret_cast<std::uintptr_t>(data) % Matmul::alignment == 0 && ld % 2 == 0 &&
           std::in_range<int>(ld);
  };
  if (call.type != Type::f64 || std::min({m, n, k}) < 4 * tile ||
      (m / tile) * (n / tile) < Index{6} * multiprocessors_ || !aligned(call.a, call.lda) ||
      !aligned(call.b, call.ldb) || !aligned(call.c, call.ldc)) {
    return false;
  }

  const Matmul::Types types{CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F};
  const auto [known, is_new] = large_kernels_.try_emplace({call.op_a, call.op_b});
  if (is_new) {
    const BlasCall model{.shape = {large, large, large},
                         .op_a = call.op_a,
                         .op_b = call.op_b,
                         .lda = large,
                         .ldb = large,
                         .ldc = large};
    for (const cublasLtMatmulAlgo_t& kernel : Matmul(model, types).kernels(lt(), 4)) {
      if (setting(kernel, CUBLASLT_ALGO_CONFIG_TILE_ID) == CUBLASLT_MATMUL_TILE_128x128 && !known->second)
        known->second = kernel;
    }
  }
  const auto& kernel = known->second;
  // The fast kernels move pairs of elements, so an odd last row, column or k gets a call of its own.
  BlasCall even = call;
  even.shape = {m - m % 2, n - n % 2, k - k % 2};
  const Matmul matmul(even, types);
  if (kernel && matmul.suits(lt(), *kernel)) {
    matmul.run(lt(), stream_, *kernel, &call.alpha, call.a, call.b, &call.beta, call.c);  // their real parts
  } else {
    call_cublas(even);
  }
  const auto rest = [&](const Shape& from, const Shape& shape) {
    BlasCall edge = call;
    edge.shape = shape;
    edge.a +=
        (call.op_a == Op::n ? from.m + from.k * call.lda : from.k + from.m * call.lda) * size_of(call.type);
    edge.b +=
        (call.op_b == Op::n ? from.k + from.n * call.ldb : from.n + from.k * call.ldb) * size_of(call.type);
    edge.c += (from.m + from.n * call.ldc) * size_of(call.type);
    if (from.k > 0) edge.beta = 1;
    if (std::min({shape.m, shape.n, shape.k}) > 0) call_cublas(edge);
  };
  rest({even.shape.m, 0, 0}, {m % 2, n, k});
  rest({0, even.shape.n, 0}, {even.shape.m, n % 2, k});
  rest({0, 0, even.shape.k}, {even.shape.m, even.shape.n, k % 2});
  return true;
}

void CudaGemm::call_tensor_cores(const BlasCall& call) {
  const bool bf16 = call.precision == Precision::bf16;
  const cudaDataType_t input = bf16 ? CUDA_R_16BF : CUDA_R_32F;
  const auto alpha = float(call.alpha.real());
  const auto beta = float(call.beta.real());
  const auto [m, n, k] = call.shape;
  const cublasComputeType_t compute = bf16 ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_32F_FAST_TF32;
  const cublasOperation_t op_a = cublas_op(call.op_a);
  const cublasOperation_t op_b = cublas_op(call.op_b);
  check_cublas(
      call.count == 1
          ? cublasGemmEx_64(blas_.get(), op_a, op_b, m, n, k, &alpha, call.a, input, call.lda, call.b, input,
                            call.ldb, &beta, call.c, CUDA_R_32F, call.ldc, compute, CUBLAS_GEMM_DEFAULT)
          : cublasGemmStridedBatchedEx_64(blas_.get(), op_a, op_b, m, n, k, &alpha, call.a, input, call.lda,
                                          call.stride_a, call.b, input, call.ldb, call.stride_b, &beta,
                                          call.c, CUDA_R_32F, call.ldc, call.stride_c, call.count, compute,
                                          CUBLAS_GEMM_DEFAULT),
      "cublasGemmEx");
}

void CudaGemm::call_cublas(const BlasCall& call) {
  const auto run = [&]<class T>(auto gemm, auto gemms, T alpha, T beta) {
    const auto [m, n, k] = call.shape;
    const auto* a = reinterpret_cast<const T*>(call.a);
    const auto* b = reinterpret_cast<const T*>(call.b);
    auto* c = reinterpret_cast<T*>(call.c);
    const cublasOperation_t op_a = cublas_op(call.op_a);
    const cublasOperation_t op_b = cublas_op(call.op_b);
    // For pages that are vectors this is as fast as the batched GEMV.
    const cublasStatus_t status =
        call.count == 1
            ? gemm(blas_.get(), op_a, op_b, m, n, k, &alpha, a, call.lda, b, call.ldb, &beta, c, call.ldc)
            : gemms(blas_.get(), op_a, op_b, m, n, k, &alpha, a, call.lda, call.stride_a, b, call.ldb,
                    call.stride_b, &beta, c, call.ldc, call.stride_c, call.count);
    check_cublas(status, "cuBLAS's GEMM");
  };
  const cuDoubleComplex alpha = make_cuDoubleComplex(call.alpha.real(), call.alpha.imag());
  const cuDoubleComplex beta = make_cuDoubleComplex(call.beta.real(), call.beta.imag());
  switch (call.type) {
    case Type::f32:
      return run(cublasSgemm_64, cublasSgemmStridedBatched_64, float(alpha.x), float(beta.x));
    case Type::f64:
      return run(cublasDgemm_64, cublasDgemmStridedBatched_64, alpha.x, beta.x);
    case Type::c64:
      return run(cublasCgemm_64, cublasCgemmStridedBatched_64, cuComplexDoubleToFloat(alpha),
                 cuComplexDoubleToFloat(beta));
    case Type::c128:
      return run(cublasZgemm_64, cublasZgemmStridedBatched_64, alpha, beta);
  }
}

}  // namespace gridgemm::detail
