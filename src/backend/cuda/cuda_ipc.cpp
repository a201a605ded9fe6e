#include <cuda.h>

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

Ipc::MemoryHandle export_memory(Device& device, std::byte* memory) {
  static const auto find_allocation =
      reinterpret_cast<decltype(&cuMemGetAddressRange_v2)>(driver_function("cuMemGetAddressRange_v2"));
  const UseGpu use(dynamic_cast<CudaDevice&>(device).gpu());
  const auto address = reinterpret_cast<CUdeviceptr>(memory);
  CUdeviceptr base = 0;
  if (find_allocation(&base, nullptr, address) != CUDA_SUCCESS) throw failure("cuMemGetAddressRange failed");
  const auto offset = Index(address - base);
  cudaIpcMemHandle_t handle{};
  check_ipc(cudaIpcGetMemHandle(&handle, memory - offset), "cudaIpcGetMemHandle");
  return {std::bit_cast<decltype(Ipc::MemoryHandle::allocation)>(handle), offset};
}

Handle<std::byte*> import_memory(Device& device, const Ipc::MemoryHandle& handle) {
  const int gpu = dynamic_cast<CudaDevice&>(device).gpu();
  const UseGpu use(gpu);
  void* base = nullptr;
  check_ipc(cudaIpcOpenMemHandle(&base, std::bit_cast<cudaIpcMemHandle_t>(handle.allocation),
                                 cudaIpcMemLazyEnablePeerAccess),
            "cudaIpcOpenMemHandle");
  return owned_on(gpu, static_cast<std::byte*>(base) + handle.offset,
                  [base](std::byte* /*memory*/) { cudaIpcCloseMemHandle(base); });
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

std::uint64_t allocation_id(const std::byte* memory) noexcept try {
  static const auto attribute_of =
      reinterpret_cast<decltype(&cuPointerGetAttribute)>(driver_function("cuPointerGetAttribute"));
  unsigned long long id = 0;
  return attribute_of(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, reinterpret_cast<CUdeviceptr>(memory)) ==
                 CUDA_SUCCESS
             ? id
             : 0;
} catch (const Error&) {
  return 0;
}

}  // namespace

Ipc cuda_ipc() { return {export_memory, import_memory, add, allocation_id}; }

}  // namespace gridgemm::detail
