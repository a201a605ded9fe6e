#include "runtime/timeline.hpp"

#include <cmath>

namespace gridgemm::detail {

void Timeline::keep(const Stopwatch& clock) {
  clock_ = clock;
  keeping_ = true;
}

void Timeline::start() {
  issued_.clear();
  counter_ = {};
  open_ = false;
  base_ = stamp(Queue::load);
  while (!base_->reached()) {
  }
  base_time_ = clock_.seconds();
}

Outcome::Split Timeline::stop() {
  while (!issued_.empty()) collect();
  counter_.count_until(HUGE_VAL);
  base_ = nullptr;
  return counter_.split();
}

void Timeline::open(Queue queue, const char* name, Index step) {
  if (!base_) return;
  issued_.push_back({{queue, name, step, clock_.seconds()}, stamp(queue)});
  open_ = true;
}

void Timeline::close() {
  if (!std::exchange(open_, false)) return;
  issued_.back().after = stamp(issued_.back().span.queue);
  constexpr std::size_t batch = 64;
  if (issued_.size() % batch == 0) collect();
}

std::unique_ptr<Stamp> Timeline::stamp(Queue queue) {
  if (spare_.empty()) spare_.push_back(device_->make_stamp());
  std::unique_ptr<Stamp> taken = std::move(spare_.back());
  spare_.pop_back();
  taken->record(queue);
  return taken;
}

void Timeline::collect() {
  for (; !issued_.empty() && issued_.front().after->reached(); issued_.pop_front()) {
    auto& [span, before, after] = issued_.front();
    span.start = base_time_ + before->since(*base_);
    span.end = span.start + after->since(*before);
    counter_.add(span);
    if (keeping_ && spans_.size() < most_spans) spans_.push_back(span);
    // A GPU gives differences in single precision, so the base follows the work.
    if (span.start > base_time_ + 1) {
      base_.swap(before);
      base_time_ = span.start;
    }
    spare_.push_back(std::move(before));
    spare_.push_back(std::move(after));
  }
  // No task starts before it is issued. The margin is for drift between the clocks.
  constexpr double margin = 1;
  const double horizon = (issued_.empty() ? clock_.seconds() : issued_.front().span.start) - margin;
  if (counter_.backlog() > 4096 && horizon > counted_ + margin) counter_.count_until(counted_ = horizon);
}

}  // namespace gridgemm::detail
