#pragma once

#include <vector>

#include "plan/plan.hpp"
#include "plan/task.hpp"

namespace gridgemm::detail {

/// One worker's tasks, in the order in which the host issues them. It makes each round on demand, so its size
/// depends on neither the matrices nor the grid.
///
/// All workers' rounds have the same kinds of task in the same order, though a task may be empty. So a rank
/// can issue its workers' tasks side by side, and the members of a line agree on the order of collectives.
class Schedule {
 public:
  /// `worker` is on the plan's grid.
  Schedule(const Plan& plan, int worker);

  [[nodiscard]] Index rounds() const { return geometry_.blocks() * geometry_.steps; }
  [[nodiscard]] std::vector<Task> round(Index step) const;

  /// Tasks name events from 0 to one less than this.
  [[nodiscard]] int events() const;

  /// The k of the worker's layer, in the order in which each block takes them.
  [[nodiscard]] std::vector<Runs> inner_order() const;

 private:
  /// Part of a step: some k with one owner in the grid row and one in the grid column.
  struct Piece {
    Runs k;
    Index at = 0;  ///< where it starts in the panels
  };

  [[nodiscard]] std::vector<Piece> pieces(Index step, const Runs& depth) const;
  [[nodiscard]] Index inner_before(Index step) const;
  [[nodiscard]] Runs of_class(Index number) const;
  [[nodiscard]] Share block(Index number) const;
  [[nodiscard]] Share slice(Index number) const;
  [[nodiscard]] Block panel(Home operand, Index step) const;
  [[nodiscard]] Block converted(Home operand, Index step, Index depth) const;
  [[nodiscard]] Block sum(Index block_number) const;

  // `depth` is the positions along k, in the step's panels, that a task covers.
  void fetch(Index step, const Runs& depth, std::vector<Task>& tasks) const;
  void multiply(Index step, const Runs& depth, const Share& part, std::vector<Task>& tasks,
                bool again = false) const;
  void finish(Index block_number, Index slice_number, int ready, std::vector<Task>& tasks) const;

  Plan plan_;
  Geometry geometry_;
  int worker_;
  Runs rows_;  ///< of C, that this worker contributes to
  Runs cols_;
};

}  // namespace gridgemm::detail
