#pragma once

#include <cublasLt.h>

#include <span>
#include <vector>

#include "backend/device.hpp"

namespace gridgemm::detail {

cublasOperation_t cublas_op(Op op);

/// One of a kernel's attributes that have 32 bits.
int setting(const cublasLtMatmulAlgo_t& kernel, cublasLtMatmulAlgoConfigAttributes_t attribute);

/// cuBLASLt's description of a column-major GEMM.
class Matmul {
 public:
  struct Types {
    cudaDataType_t input;
    cudaDataType_t output;  ///< also of alpha and beta
    cublasComputeType_t compute;
  };

  /// In bytes. Operands must have it, and kernels are chosen for no more, as they serve many calls.
  static constexpr std::uint32_t alignment = 16;

  /// Of `call`, only the shape, the ops and the leading dimensions count.
  Matmul(const BlasCall& call, const Types& types, std::span<std::byte> workspace = {});

  /// Up to `count` kernels that the workspace is enough for, in the order in which cuBLASLt expects them to
  /// be fast.
  [[nodiscard]] std::vector<cublasLtMatmulAlgo_t> kernels(cublasLtHandle_t lt, int count) const;
  [[nodiscard]] bool suits(cublasLtHandle_t lt, const cublasLtMatmulAlgo_t& kernel) const;

  void run(cublasLtHandle_t lt, cudaStream_t stream, const cublasLtMatmulAlgo_t& kernel, const void* alpha,
           const void* a, const void* b, const void* beta, void* c) const;

 private:
  std::span<std::byte> workspace_;
  Handle<cublasLtMatmulDesc_t> operation_;
  Handle<cublasLtMatrixLayout_t> a_;
  Handle<cublasLtMatrixLayout_t> b_;
  Handle<cublasLtMatrixLayout_t> c_;
};

}  // namespace gridgemm::detail
