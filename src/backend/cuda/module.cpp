#include <algorithm>

#include "backend/cuda/gpus.hpp"
#include "backend/cuda/status.hpp"
#include "core/error.hpp"
#include "kernels/launch.hpp"

namespace gridgemm::detail {
namespace {

/// As nvidia-smi prints it.
std::string uuid_text(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(uuid.bytes[i]));
  }
  return text;
}

VisibleGpus visible_gpus() {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    cudaGetLastError();
    return {{}, cudaGetErrorString(status)};
  }
  VisibleGpus visible{.lowest_capability = kernels::lowest_capability()};
  if (has_context()) check_cuda(cudaGetDevice(&visible.current), "cudaGetDevice");
  for (int gpu = 0; gpu < count; ++gpu) {
    cudaDeviceProp properties{};
    check_cuda(cudaGetDeviceProperties(&properties, gpu), "cudaGetDeviceProperties");
    visible.gpus.push_back(
        {properties.name, uuid_text(properties.uuid), properties.multiProcessorCount,
         int(Index{attribute(gpu, cudaDevAttrMemoryClockRate)} * properties.memoryBusWidth / 4'000'000),
         capability(gpu), attribute(gpu, cudaDevAttrSingleToDoublePrecisionPerfRatio),
         fmt::format("{:04x}:{:02x}:{:02x}.0", properties.pciDomainID, properties.pciBusID,
                     properties.pciDeviceID)});
  }
  const auto usable = [&](const Gpu& gpu) { return gpu.capability >= visible.lowest_capability; };
  if (std::ranges::any_of(visible.gpus, usable)) return visible;
  return {{},
          fmt::format("this build's kernels need compute capability {:.1f} (CMAKE_CUDA_ARCHITECTURES)",
                      visible.lowest_capability / 10.0)};
}

std::vector<std::pair<std::string, std::string>> cuda_versions() {
  const auto cuda = [](auto query) {
    int version = 0;
    check_cuda(query(&version), "asking CUDA's version");
    return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
  };
  const auto cublas = [](libraryPropertyType part) {
    int number = 0;
    check_cublas(cublasGetProperty(part, &number), "cublasGetProperty");
    return number;
  };
  return {
      {"cuda_driver", cuda(cudaDriverGetVersion)},
      {"cuda_runtime", cuda(cudaRuntimeGetVersion)},
      {"cublas", fmt::format("{}.{}.{}", cublas(MAJOR_VERSION), cublas(MINOR_VERSION), cublas(PATCH_LEVEL))},
      {"nccl", nccl_version()}};
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const CudaBackend gridgemm_cuda_backend{
    visible_gpus, cuda_versions, make_cuda_device, make_nccl_transport, cuda_ipc};

}  // namespace gridgemm::detail
