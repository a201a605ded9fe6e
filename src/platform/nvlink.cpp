#include "platform/nvlink.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <cstdint>

namespace gridgemm::detail {
namespace {

/// nvmlGpuFabricInfo_t. The library comes with the driver, but not every toolkit has its header.
struct FabricInfo {
  std::array<std::uint32_t, 4> cluster{};
  int status = 0;
  unsigned clique = 0;
  unsigned char state = 0;
};
constexpr unsigned char fabric_joined = 3;

template <class... Arguments>
bool call_nvml(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
  void* function = library == nullptr ? nullptr : dlsym(library, name);
  return function != nullptr && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

}  // namespace

std::string nvlink_domain(const std::string& pci_address) {
  if (!call_nvml("nvmlInit_v2")) return "";
  void* gpu = nullptr;
  FabricInfo fabric;
  const bool told = call_nvml("nvmlDeviceGetHandleByPciBusId_v2", pci_address.c_str(), &gpu) &&
                    call_nvml("nvmlDeviceGetGpuFabricInfo", gpu, &fabric);
  call_nvml("nvmlShutdown");
  // A fabric that ends at its node has a cluster of zeros.
  if (!told || fabric.state != fabric_joined || fabric.status != 0 || fabric.cluster == FabricInfo{}.cluster)
    return "";
  const auto [a, b, c, d] = fabric.cluster;
  return fmt::format("{:x}-{:x}-{:x}-{:x}/{}", a, b, c, d, fabric.clique);
}

}  // namespace gridgemm::detail
