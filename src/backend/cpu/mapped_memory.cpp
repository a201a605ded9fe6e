#include "backend/cpu/mapped_memory.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"

namespace gridgemm::detail {

std::byte* MappedMemory::take(Index bytes) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto same = std::ranges::find(kept_, bytes, &std::pair<Index, std::byte*>::first);
        same != kept_.end()) {
      std::byte* const block = same->second;
      kept_.erase(same);
      return block;
    }
  }
  trim();
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    throw out_of_memory("out of memory: cannot allocate {} on the host", format_bytes(bytes));
  madvise(memory, bytes, MADV_HUGEPAGE);  // only a hint
  return static_cast<std::byte*>(memory);
}

void MappedMemory::give_back(std::byte* block, Index bytes) {
  constexpr std::size_t most_kept = 4;  // copies of A, B and C, and the old C
  const std::lock_guard lock(mutex_);
  if (kept_.size() < most_kept && madvise(block, bytes, MADV_FREE) == 0) {
    kept_.emplace_back(bytes, block);
  } else {
    munmap(block, bytes);
  }
}

void MappedMemory::trim() {
  const std::lock_guard lock(mutex_);
  for (const auto& [bytes, block] : kept_) munmap(block, bytes);
  kept_.clear();
}

}  // namespace gridgemm::detail
