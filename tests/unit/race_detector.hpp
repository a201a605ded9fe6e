#pragma once

#include <map>
#include <string>

#include "task/dependencies.hpp"

// A synchronous CPU hides a missing wait, so schedules are checked as values, on grids larger than we can
// run.

namespace gridgemm::detail {

/// A task with the events that are derived for it.
template <class Kind>
struct Ordered : Kind {
  std::vector<int> waits;
  std::optional<int> signal;

  Ordered(const Kind& task, Dependencies& dependencies) : Kind(task) {
    const Dependencies::Events events = dependencies.add(task);
    waits.assign(events.waits.begin(), events.waits.end());
    signal = events.signal;
  }
};

/// Follows a worker's tasks with vector clocks, and finds a word that two of them touch without an order
/// between them, or that is read before it is written. A test says what each task touches, whatever accesses
/// that declares.
class RaceDetector {
 public:
  explicit RaceDetector(Index words) : words_(words) {}

  template <class Kind>
  void start(const Ordered<Kind>& task) {
    queue_ = std::size_t(task.queue);
    Clock& now = queues_.at(queue_);
    for (const int event : task.waits) {
      for (std::size_t q = 0; q < 4; ++q) now.at(q) = std::max(now.at(q), events_[event].at(q));
    }
    ++now.at(queue_);
    if (task.signal) events_[*task.signal] = now;
  }

  void touch(Index offset, Index count, bool write) {
    const Clock& now = queues_.at(queue_);
    for (Index at = offset; at < offset + count; ++at) {
      Word& word = words_.at(at);
      for (std::size_t q = 0; q < 4; ++q) {
        if (word.written.at(q) > now.at(q)) race_ = "used before its writer is done";
        if (write && word.read.at(q) > now.at(q)) race_ = "rewritten before its reader is done";
      }
      if (!write && word.written == Clock{}) race_ = "read before it is written";
      (write ? word.written : word.read).at(queue_) = now.at(queue_);
    }
  }

  [[nodiscard]] const std::string& race() const { return race_; }

 private:
  using Clock = std::array<int, 4>;
  struct Word {
    Clock written{};
    Clock read{};
  };

  std::vector<Word> words_;
  std::map<int, Clock> events_;
  std::array<Clock, 4> queues_{};
  std::size_t queue_ = 0;
  std::string race_;
};

}  // namespace gridgemm::detail
