#pragma once

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <vector>

#include "core/error.hpp"
#include "core/handle.hpp"

// What a baseline needs of CUDA and cuBLAS, on the current device.

namespace gridgemm::benchmarks {

inline void check(cudaError_t status, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (status != cudaSuccess) throw detail::failure("{}:{}: {}", file, line, cudaGetErrorString(status));
}

inline void check(cublasStatus_t status, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw detail::failure("{}:{}: {}", file, line, cublasGetStatusString(status));
}

/// Waits for all streams, and throws if a launch or a kernel failed.
inline void finish(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  check(cudaGetLastError(), file, line);
  check(cudaDeviceSynchronize(), file, line);
}

inline detail::Handle<cudaStream_t> make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return {stream, cudaStreamDestroy};
}

inline detail::Handle<cublasHandle_t> make_cublas(cudaStream_t stream = nullptr) {
  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle));
  detail::Handle<cublasHandle_t> owner(handle, cublasDestroy);
  check(cublasSetStream(handle, stream));
  return owner;
}

template <class T>
class DeviceArray {
 public:
  /// With undefined values.
  explicit DeviceArray(Index count) : count_(count) {
    void* data = nullptr;
    check(cudaMalloc(&data, bytes()));
    memory_ = {data, cudaFree};
  }

  explicit DeviceArray(const std::vector<T>& values) : DeviceArray(std::ssize(values)) {
    check(cudaMemcpy(data(), values.data(), bytes(), cudaMemcpyHostToDevice));
  }

  [[nodiscard]] T* data() const { return static_cast<T*>(memory_.get()); }
  [[nodiscard]] Index size() const { return count_; }
  [[nodiscard]] Index bytes() const { return count_ * Index(sizeof(T)); }

  [[nodiscard]] std::vector<T> on_host() const {
    std::vector<T> values(count_);
    check(cudaMemcpy(values.data(), data(), bytes(), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  Index count_;
  detail::Handle<void*> memory_;
};

}  // namespace gridgemm::benchmarks
