#pragma once

#include <vector>

#include "core/queue.hpp"
#include "gridgemm/outcome.hpp"

namespace gridgemm::detail {

/// A task's time on a worker's queue, in seconds.
struct Span {
  Queue queue = Queue::compute;
  const char* name = "";
  Index step = -1;  ///< negative for a task that belongs to none
  double start = 0;
  double end = 0;
};

/// Adds up where one worker's time went. It takes spans in any order, and holds only the recent ones.
class SplitCounter {
 public:
  void add(const Span& span) { open_.push_back(span); }

  /// Counts the time up to `horizon`. No span that comes later may start before that.
  void count_until(double horizon);

  [[nodiscard]] std::size_t backlog() const { return open_.size(); }
  [[nodiscard]] const Outcome::Split& split() const { return split_; }

 private:
  std::vector<Span> open_;
  Outcome::Split split_;
};

}  // namespace gridgemm::detail
