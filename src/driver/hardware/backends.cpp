#include "driver/hardware/backends.hpp"

#include <dlfcn.h>

#include <future>

#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

/// Starts the driver, and its context if there is no choice of GPU. It takes as long as loading NVIDIA's
/// other libraries does, and so runs beside that. Whatever fails here fails again, and is then reported.
[[maybe_unused]] void start_driver(void* driver) {
  const auto call = [&]<class... Arguments>(const char* name, Arguments... arguments) {
    auto* const function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name));
    return function != nullptr && function(arguments...) == 0;
  };
  int count = 0;
  int gpu = 0;
  void* context = nullptr;
  if (call("cuInit", 0U) && call("cuDeviceGetCount", &count) && count == 1 && call("cuDeviceGet", &gpu, 0))
    call("cuDevicePrimaryCtxRetain", &context, gpu);
}

}  // namespace

FoundCuda find_cuda() {
  const auto none = [](std::string why) { return FoundCuda{nullptr, {{}, std::move(why)}}; };
#ifdef GRIDGEMM_HAS_CUDA
  // Neither library is ever unloaded: CUDA does not survive that.
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (driver == nullptr) return none("no NVIDIA driver is installed");
  const bool first = dlopen(GRIDGEMM_CUDA_MODULE, RTLD_LAZY | RTLD_NOLOAD) == nullptr && !getenv("NOEARLY");
  const auto starting = first ? std::async(std::launch::async, start_driver, driver) : std::future<void>();
  void* module = dlopen(GRIDGEMM_CUDA_MODULE, RTLD_LAZY);
  const void* entry = module == nullptr ? nullptr : dlsym(module, "gridgemm_cuda_backend");
  if (entry == nullptr) return none(fmt::format("the CUDA back end did not load ({})", dlerror()));
  const auto* backend = static_cast<const CudaBackend*>(entry);
  return {backend, backend->visible_gpus()};
#else
  return none("this gridgemm was built without CUDA");
#endif
}

}  // namespace gridgemm::detail
