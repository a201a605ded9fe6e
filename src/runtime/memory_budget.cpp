#include "runtime/memory_budget.hpp"

#include "core/error.hpp"
#include "core/text.hpp"

namespace gridgemm::detail {

Handle<Index> MemoryBudget::reserve(Index bytes) {
  if (bytes > cap_ - used_) {
    throw out_of_memory("out of memory: this needs {} in all, and the cap ({}) is {}",
                        format_bytes(used_ + bytes), with_option_names(option_), format_bytes(cap_));
  }
  peak_ = std::max(peak_, used_ += bytes);
  return {bytes, [self = shared_from_this()](Index released) { self->used_ -= released; }};
}

}  // namespace gridgemm::detail
