#pragma once

#include "runtime/team.hpp"
#include "task/task.hpp"

namespace gridgemm::detail {

/// One worker's part in a routine: a generator of tasks, and the means to issue them.
///
/// In each round a rank's workers meet collectives of the same kinds and fibers in one order, as do the
/// members of a line.
class TaskSource {
 public:
  explicit TaskSource(Worker& its_worker) : worker(its_worker) {}
  virtual ~TaskSource() = default;

  [[nodiscard]] virtual Index rounds() const = 0;

  /// Makes a round's tasks, in place of the last round's, and returns their number.
  virtual std::size_t make_round(Index round) = 0;
  [[nodiscard]] virtual const Task& task(std::size_t number) const = 0;

  /// Adds a task that is not a collective to its queue.
  virtual void issue(std::size_t number) = 0;

  /// What its reductions add up.
  [[nodiscard]] virtual Word word() const = 0;

  Worker& worker;
};

/// Issues the tasks of this rank's workers side by side, so that one transport call serves them all. Call it
/// inside Team::start. Returns the most bytes that one of them receives.
Index issue_tasks(Team& team, std::span<const std::unique_ptr<TaskSource>> sources, const Progress& progress);

}  // namespace gridgemm::detail
