#include <bit>

#include "backend/cuda/cuda_device.hpp"
#include "backend/cuda/gpus.hpp"
#include "kernels/launch.hpp"

namespace gridgemm::detail {
namespace {

/// A refusal is survived, so it must not stay behind as the thread's last error.
void check_ipc(cudaError_t status, const char* call) {
  if (status != cudaSuccess) cudaGetLastError();
  check_cuda(status, call);
}

Ipc::MemoryHandle export_memory(Device& device, std::byte* allocation) {
  const UseGpu use(dynamic_cast<CudaDevice&>(device).gpu());
  cudaIpcMemHandle_t handle{};
  check_ipc(cudaIpcGetMemHandle(&handle, allocation), "cudaIpcGetMemHandle");
  return std::bit_cast<Ipc::MemoryHandle>(handle);
}

Handle<std::byte*> import_memory(Device& device, const Ipc::MemoryHandle& handle) {
  const int gpu = dynamic_cast<CudaDevice&>(device).gpu();
  const UseGpu use(gpu);
  void* memory = nullptr;
  check_ipc(cudaIpcOpenMemHandle(&memory, std::bit_cast<cudaIpcMemHandle_t>(handle),
                                 cudaIpcMemLazyEnablePeerAccess),
            "cudaIpcOpenMemHandle");
  return owned_on(gpu, static_cast<std::byte*>(memory), cudaIpcCloseMemHandle);
}

void add(Device& device, Word word, const std::byte* from, std::byte* to, Index bytes) {
  const auto& cuda = dynamic_cast<CudaDevice&>(device);
  const UseGpu use(cuda.gpu());
  const auto add_as = [&]<class T>(T /*type*/) {
    kernels::add(cuda.stream(Queue::comm), reinterpret_cast<const T*>(from), reinterpret_cast<T*>(to),
                 bytes / Index(sizeof(T)));
  };
  word == Word::f32 ? add_as(0.0F) : word == Word::f64 ? add_as(0.0) : add_as(std::uint64_t{0});
  check_cuda(cudaGetLastError(), "adding another rank's sums");
}

}  // namespace

Ipc cuda_ipc() { return {export_memory, import_memory, add}; }

}  // namespace gridgemm::detail
