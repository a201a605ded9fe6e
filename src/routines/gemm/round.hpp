#pragma once

#include "routines/gemm/steps.hpp"

namespace gridgemm::detail {

/// Turns the operations of SUMMA into tasks, and says what each reads and writes. A `depth` is some positions
/// along k in a step's panels, and a `part` some positions in its block of C.
class Round {
 public:
  /// `steps` must outlive this.
  explicit Round(const Steps& steps) : steps_(steps), plan_(steps.plan), geometry_(steps.geometry) {}

  /// The owners pack their tiles into the panels, and broadcast them.
  void broadcast_panels(Index step, const Runs& depth);

  /// The same, and meanwhile multiplies the tiles that the worker has itself. Returns their depth.
  Runs broadcast_and_multiply_own(Index step);
  /// sum += panel of A * panel of B, after converting them if the plan's method says so.
  void multiply(Index step, const Runs& depth, const Share& part) { add_products(step, depth, part, false); }

  /// The same for another part, by panels that have just been multiplied.
  void multiply_again(Index step, const Runs& depth, const Share& part) {
    add_products(step, depth, part, true);
  }

  /// The layers add up a slice of their sums, and its owners store it.
  void reduce_and_store(Index block, Index slice);

  std::vector<GemmTask> tasks;

 private:
  void add_products(Index step, const Runs& depth, const Share& part, bool again);
  void pack(Index step, const Runs& depth);
  /// `own` is a part of the depth that is only sent, so other tasks may read it meanwhile.
  void broadcast(BufferId operand, Index step, const Runs& depth, const Runs& own = {});
  [[nodiscard]] bool owns(BufferId operand, const Runs& k) const;
  [[nodiscard]] int root(BufferId operand, const Runs& k) const;
  [[nodiscard]] int panel_buffer(BufferId operand, Index step) const;
  [[nodiscard]] int sum_buffer(Index block) const;

  const Steps& steps_;
  const Plan& plan_;
  const Geometry& geometry_;
  int depths_multiplied_ = 0;
};

/// Fetches the panels of a step that no earlier one has looked ahead to, and multiplies parts of them
/// meanwhile as the plan's Start says. Returns the depth that is left to multiply.
Runs prologue(Round& round, const Steps& steps, Index step);

}  // namespace gridgemm::detail
