#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "core/handle.hpp"
#include "core/index.hpp"

namespace gridgemm::detail {

/// Counts what we hold of one kind of memory, and enforces its cap.
class MemoryBudget : public std::enable_shared_from_this<MemoryBudget> {
 public:
  /// `option` is the flag that sets the cap.
  MemoryBudget(Index cap, std::string option) : cap_(cap), option_(std::move(option)) {}

  /// The bytes count for as long as the result lives. Throws if they would pass the cap.
  Handle<Index> reserve(Index bytes);

  /// What is held stays, even beyond the new cap.
  void set_cap(Index cap) { cap_ = cap; }

  [[nodiscard]] Index cap() const { return cap_; }
  [[nodiscard]] Index used() const { return used_; }
  [[nodiscard]] Index peak() const { return peak_; }
  void reset_peak() { peak_ = used_; }

 private:
  Index cap_;
  std::string option_;
  std::atomic<Index> used_ = 0;  ///< a matrix may be destroyed on any thread
  Index peak_ = 0;
};

/// Memory that a budget knows of.
struct Buffer {
  Handle<Index> reservation;
  Handle<std::byte*> memory;

  [[nodiscard]] std::byte* data() const { return memory.get(); }
  [[nodiscard]] Index bytes() const { return reservation.get(); }
};

}  // namespace gridgemm::detail
