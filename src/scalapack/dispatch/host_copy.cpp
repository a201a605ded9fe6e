#include "scalapack/dispatch/host_copy.hpp"

#include <dlfcn.h>
#include <link.h>

#include "core/error.hpp"

// This calls the driver that the program has loaded. Our own CUDA module would cost 200 MiB, and a context.

namespace gridgemm::detail::scalapack {
namespace {

/// Null if it is not loaded. Looking for it is slow, so that is repeated only once another library is.
void* loaded_driver() {
  thread_local void* driver = nullptr;
  thread_local std::uint64_t loads_seen = 0;
  if (driver != nullptr) return driver;
  std::uint64_t loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* first, std::size_t /*size*/, void* into) {
        *static_cast<std::uint64_t*>(into) = first->dlpi_adds;
        return 1;
      },
      &loads);
  if (std::exchange(loads_seen, loads) != loads) driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return driver;
}

template <class... Args>
int call_driver(const char* name, Args... args) {
  void* const function = dlsym(loaded_driver(), name);
  if (function == nullptr) throw failure("NVIDIA's driver lacks {}", name);
  return reinterpret_cast<int (*)(Args...)>(function)(args...);
}

template <class... Args>
void require_driver(const char* name, Args... args) {
  if (const int status = call_driver(name, args...); status != 0)
    throw failure("{} failed with status {}", name, status);
}

// Of the driver's CUpointer_attribute and CUmemorytype.
constexpr int context_attribute = 1;
constexpr int memory_type_attribute = 2;
constexpr unsigned device_memory = 2;

/// After all work on the GPU that has `on_gpu`, and complete on return.
void copy_synchronously(const void* on_gpu, void* to, const void* from, std::size_t bytes) {
  void* context = nullptr;  // memory from a pool has none, and takes the caller's
  call_driver("cuPointerGetAttribute", &context, context_attribute, on_gpu);
  if (context != nullptr) require_driver("cuCtxPushCurrent_v2", context);
  require_driver("cuCtxSynchronize");
  require_driver("cuMemcpy", to, from, bytes);
  require_driver("cuCtxSynchronize");
  if (context != nullptr) require_driver("cuCtxPopCurrent_v2", &context);
}

}  // namespace

bool uses_gpus() { return loaded_driver() != nullptr; }

/// The query fails for ordinary host memory.
bool is_on_gpu(const void* pointer) {
  unsigned memory = 0;
  return call_driver("cuPointerGetAttribute", &memory, memory_type_attribute, pointer) == 0 &&
         memory == device_memory;
}

HostCopy::HostCopy(const Submatrix& operand, Type type, const ProcessGrid& grid) : data_(operand.data) {
  const Index rows = operand.rows.value;
  const Index cols = operand.cols.value;
  if (rows == 0 || cols == 0) return;
  const Distribution layout = operand.descriptor.layout(grid);
  const Runs down = layout.rows.owned(grid.row % layout.rows.procs);
  const Runs across = layout.cols.owned(grid.col % layout.cols.procs);
  const Index top = down.count_below(operand.row - 1);
  const Index bottom = down.count_below(operand.row - 1 + rows);
  const Index left = across.count_below(operand.col - 1);
  const Index right = across.count_below(operand.col - 1 + cols);
  if (top == bottom || left == right || !is_on_gpu(data_)) return;

  const Index begin = (top + left * operand.descriptor.ld) * size_of(type);
  const Index end = (bottom + (right - 1) * operand.descriptor.ld) * size_of(type);
  on_gpu_ = static_cast<std::byte*>(data_) + begin;
  values_.resize(end - begin);
  copy_synchronously(on_gpu_, values_.data(), on_gpu_, values_.size());
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it lies before the copy, where pointer arithmetic may not go
  data_ = reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(values_.data()) - begin);
}

void HostCopy::copy_back() const {
  if (on_gpu_ != nullptr) copy_synchronously(on_gpu_, on_gpu_, values_.data(), values_.size());
}

}  // namespace gridgemm::detail::scalapack
