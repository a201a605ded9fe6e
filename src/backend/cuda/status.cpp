#include "backend/cuda/status.hpp"

#include <cuda.h>
#include <dlfcn.h>

#include "core/error.hpp"

namespace gridgemm::detail {

void check_cuda(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // so that a later launch is not blamed for it
  int gpu = 0;
  cudaGetDevice(&gpu);
  throw failure("{} failed on GPU {}: {}", call, gpu, cudaGetErrorString(status));
}

void check_cublas(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  int gpu = 0;
  cudaGetDevice(&gpu);
  throw failure("{} failed on GPU {}: {}", call, gpu, cublasGetStatusString(status));
}

int attribute(int gpu, cudaDeviceAttr which) {
  int value = 0;
  check_cuda(cudaDeviceGetAttribute(&value, which, gpu), "cudaDeviceGetAttribute");
  return value;
}

int capability(int gpu) {
  return 10 * attribute(gpu, cudaDevAttrComputeCapabilityMajor) +
         attribute(gpu, cudaDevAttrComputeCapabilityMinor);
}

void* driver_function(const char* name) {
  // The runtime's own ways to ask vary with its version, and a caller such as PyTorch may have loaded an
  // older one.
  static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  void* function = driver == nullptr ? nullptr : dlsym(driver, name);
  if (function == nullptr) throw failure("the NVIDIA driver lacks {}", name);
  return function;
}

bool has_context() {
  static const auto get_current =
      reinterpret_cast<decltype(&cuCtxGetCurrent)>(driver_function("cuCtxGetCurrent"));
  CUcontext context = nullptr;
  return get_current(&context) == CUDA_SUCCESS && context != nullptr;
}

UseGpu::UseGpu(int gpu) : gpu_(gpu), before_(gpu) {
  const bool in_use = has_context();
  if (in_use) check_cuda(cudaGetDevice(&before_), "cudaGetDevice");
  if (!in_use || before_ != gpu) check_cuda(cudaSetDevice(gpu), "cudaSetDevice");
}

UseGpu::~UseGpu() {
  if (before_ != gpu_) cudaSetDevice(before_);
}

}  // namespace gridgemm::detail
