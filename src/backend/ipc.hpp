#pragma once

#include <array>

#include "backend/transport.hpp"

namespace gridgemm::detail {

/// How one process reaches another's device memory on the same node: CUDA's inter-process communication.
struct Ipc {
  using MemoryHandle = std::array<char, 64>;

  /// These two throw where the system does not allow it. `allocation` is what Device::allocate gave.
  MemoryHandle (*export_memory)(Device& device, std::byte* allocation);
  Handle<std::byte*> (*import_memory)(Device& device, const MemoryHandle& handle);

  /// to += from, on the comm queue.
  void (*add)(Device& device, Word word, const std::byte* from, std::byte* to, Index bytes);
};

}  // namespace gridgemm::detail
