// Stands in for NVIDIA's driver. Its GPU memory is a mapping that the host cannot touch, as the real one is.

#include <sys/mman.h>

#include <cstddef>
#include <cstring>
#include <vector>

namespace {

struct Mapping {
  std::byte* on_gpu;
  std::byte* values;
  std::size_t bytes;
};
std::vector<Mapping> mappings;

/// Null unless all those bytes are in one mapping.
std::byte* values_at(const std::byte* pointer, std::size_t bytes) {
  for (const Mapping& mapping : mappings) {
    if (pointer >= mapping.on_gpu && pointer + bytes <= mapping.on_gpu + mapping.bytes)
      return mapping.values + (pointer - mapping.on_gpu);
  }
  return nullptr;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the driver's names
extern "C" {

/// GPU memory whose contents are those values.
void* as_gpu_memory(std::byte* values, std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mappings.push_back({static_cast<std::byte*>(memory), values, bytes});
  return memory;
}

int cuPointerGetAttribute(void* answer, int attribute, const std::byte* pointer) {
  if (values_at(pointer, 1) == nullptr) return 1;
  if (attribute == 2) *static_cast<unsigned*>(answer) = 2;
  return 0;
}

int cuCtxSynchronize() { return 0; }

int cuMemcpy(std::byte* to, const std::byte* from, std::size_t bytes) {
  std::byte* const target = values_at(to, bytes);
  const std::byte* const source = values_at(from, bytes);
  if ((target == nullptr) == (source == nullptr)) return 1;
  std::memcpy(target == nullptr ? to : target, source == nullptr ? from : source, bytes);
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
