#pragma once

#include <cstddef>
#include <mutex>
#include <vector>

#include "core/index.hpp"

namespace gridgemm::detail {

/// Host memory that is mapped, and not taken from malloc, which may keep what is freed and so break a cap.
///
/// New pages cost more than a copy into them, and a repeated call wants the same sizes again. So the last few
/// blocks that were given back are kept, as pages that the kernel may take at any time. They all go before
/// any other size is mapped, so they never add to the peak.
class MappedMemory {
 public:
  MappedMemory() = default;
  MappedMemory(const MappedMemory&) = delete;
  MappedMemory& operator=(const MappedMemory&) = delete;
  ~MappedMemory() { trim(); }

  /// Throws if there is none.
  std::byte* take(Index bytes);
  void give_back(std::byte* block, Index bytes);

  /// Unmaps what is kept.
  void trim();

 private:
  std::mutex mutex_;
  std::vector<std::pair<Index, std::byte*>> kept_;
};

}  // namespace gridgemm::detail
