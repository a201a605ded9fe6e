#pragma once

#include <cublasLt.h>

#include <map>
#include <optional>
#include <utility>

#include "backend/cuda/status.hpp"
#include "backend/device.hpp"

namespace gridgemm::detail {

/// One stream's GEMMs. Its GPU must be current when it is made and used.
class CudaGemm {
 public:
  CudaGemm(int gpu, cudaStream_t stream);

  void operator()(const BlasCall& call);

  /// A handle of cuBLAS is also one of cuBLASLt.
  [[nodiscard]] cublasLtHandle_t lt() const { return reinterpret_cast<cublasLtHandle_t>(blas_.get()); }

 private:
  void call_cublas(const BlasCall& call);
  void call_tensor_cores(const BlasCall& call);
  bool call_with_large_tiles(const BlasCall& call);

  cudaStream_t stream_;
  int multiprocessors_;
  Handle<cublasHandle_t> blas_;
  std::map<std::pair<Op, Op>, std::optional<cublasLtMatmulAlgo_t>> large_kernels_;
};

}  // namespace gridgemm::detail
