#include "driver/hardware/backends.hpp"

#include <dlfcn.h>

#include "core/error.hpp"

namespace gridgemm::detail {

FoundCuda find_cuda() {
  const auto none = [](std::string why) { return FoundCuda{nullptr, {{}, std::move(why)}}; };
#ifdef GRIDGEMM_HAS_CUDA
  // Neither library is ever unloaded: CUDA does not survive that.
  if (dlopen("libcuda.so.1", RTLD_LAZY) == nullptr) return none("no NVIDIA driver is installed");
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
