#pragma once

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include "core/error.hpp"
#include "core/handle.hpp"

namespace gridgemm::detail {

/// These throw unless the call succeeded.
void check_cuda(cudaError_t status, const char* call);
void check_cublas(cublasStatus_t status, const char* call);

int attribute(int gpu, cudaDeviceAttr which);

/// Such as 90 for compute capability 9.0.
int capability(int gpu);

/// A function of the driver, which we do not link to, by its exported name.
void* driver_function(const char* name);

/// Whether this thread has used a GPU. Until then cudaGetDevice says 0, and going "back" to that GPU would
/// make every rank of a node start a context on it.
bool has_context();

/// Makes a GPU current for a scope, and then gives the caller's back.
class UseGpu {
 public:
  explicit UseGpu(int gpu);
  UseGpu(const UseGpu&) = delete;
  UseGpu& operator=(const UseGpu&) = delete;
  ~UseGpu();

 private:
  int gpu_;
  int before_;
};

/// Owns something that must be released with its GPU current.
template <class T, class Release>
Handle<T> owned_on(int gpu, T value, Release release) {
  return {
      value, [gpu, release](T used) noexcept {
        try {
          const UseGpu use(gpu);
          release(used);
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the GPU is lost, and the resource with it
        }
      }};
}

}  // namespace gridgemm::detail
