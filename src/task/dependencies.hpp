#pragma once

#include <array>
#include <span>

#include "task/task.hpp"

namespace gridgemm::detail {

/// Derives the events that order one worker's tasks. A task starts after every earlier one that writes what
/// it uses, or uses what it writes. The number of events depends on the buffers, and not on the number of
/// tasks.
class Dependencies {
 public:
  /// Events are numbered from 0. A wait is for the latest signal of its event.
  struct Events {
    std::span<const int> waits;  ///< valid until the next call
    std::optional<int> signal;
  };

  /// Takes the tasks in the order in which they are issued.
  Events add(const Task& task);

 private:
  /// For each queue, how many of its tasks are known to be finished.
  using Clock = std::array<Index, all_queues.size()>;

  struct Signal {
    std::size_t queue = 0;
    Clock clock{};
    int uses = 0;  ///< at 0 its event is free
  };
  struct Use {
    BufferAccess access;
    int event = 0;
  };

  void await_conflicts(const Task& task);
  void remember(const BufferAccess& access, int event);

  std::array<Clock, all_queues.size()> clocks_{};
  std::vector<Signal> signals_;         ///< by event
  std::vector<std::vector<Use>> uses_;  ///< by buffer, oldest first
  std::vector<int> waits_;
};

}  // namespace gridgemm::detail
