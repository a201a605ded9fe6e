#pragma once

#include <deque>

#include "backend/device.hpp"
#include "core/clock.hpp"
#include "model/time_split.hpp"

namespace gridgemm::detail {

/// When one worker's tasks ran, from its device's own events. It does nothing outside start() and stop().
class Timeline {
 public:
  /// Later spans still count in the split, but are not kept.
  static constexpr std::size_t most_spans = 200'000;

  explicit Timeline(Device& device) : device_(&device) {}

  /// Keeps the spans from now on, with their times on that clock.
  void keep(const Stopwatch& clock);
  [[nodiscard]] const std::vector<Span>& spans() const { return spans_; }

  /// The queues are idle at both.
  void start();
  Outcome::Split stop();

  /// Stops without waiting for anything.
  void abandon() { base_ = nullptr; }

  /// Around what a task adds to its queue, after its waits. One task is open at a time.
  void open(Queue queue, const char* name, Index step = -1);
  void close();

 private:
  struct Entry {
    Span span;  ///< its start is the host's time of issue, until it has run
    std::unique_ptr<Stamp> before;
    std::unique_ptr<Stamp> after;
  };

  std::unique_ptr<Stamp> stamp(Queue queue);
  void collect();

  Device* device_;
  Stopwatch clock_;
  bool keeping_ = false;
  std::unique_ptr<Stamp> base_;  ///< null unless it has been started
  double base_time_ = 0;
  double counted_ = 0;
  bool open_ = false;
  std::deque<Entry> issued_;
  std::vector<std::unique_ptr<Stamp>> spare_;
  SplitCounter counter_;
  std::vector<Span> spans_;
};

}  // namespace gridgemm::detail
