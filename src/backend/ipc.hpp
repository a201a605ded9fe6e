#pragma once

#include <array>

#include "backend/transport.hpp"

namespace gridgemm::detail {

/// How one process reaches another's device memory on the same node: CUDA's inter-process communication.
struct Ipc {
  /// Of an allocation, and a place in it.
  struct MemoryHandle {
    std::array<char, 64> allocation{};
    Index offset = 0;
  };

  /// These two throw where the system does not allow it.
  MemoryHandle (*export_memory)(Device& device, std::byte* memory);
  Handle<std::byte*> (*import_memory)(Device& device, const MemoryHandle& handle);

  /// to += from, on the comm queue.
  void (*add)(Device& device, Word word, const std::byte* from, std::byte* to, Index bytes);

  /// A number that no other allocation of the process has had; 0 where nothing is allocated.
  std::uint64_t (*allocation_id)(const std::byte* memory) noexcept;
};

}  // namespace gridgemm::detail
