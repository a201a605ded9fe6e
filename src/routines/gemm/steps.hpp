#pragma once

#include <vector>

#include "routines/gemm/plan.hpp"
#include "routines/gemm/tasks.hpp"

namespace gridgemm::detail {

inline Runs first_positions(Index count) { return Runs::range(0, count); }

/// The index arithmetic of one worker's SUMMA: what each step covers, and where its buffers lie. Steps are
/// numbered through all blocks of C.
class Steps {
 public:
  /// Part of a step: some k with one owner in the grid row and one in the grid column.
  struct Stretch {
    Runs k;
    Index at = 0;  ///< where it starts in the panels
  };

  /// The worker is on the plan's grid.
  Steps(const Plan& its_plan, int its_worker);

  [[nodiscard]] Index count() const { return geometry.blocks() * geometry.steps; }
  [[nodiscard]] Index block_number(Index step) const { return step / geometry.steps; }

  /// How many of the first steps fetch their own panels.
  [[nodiscard]] Index opening() const { return plan.start == Start::ramp && count() > 2 ? 2 : 1; }

  /// Whether the next step's panels are fetched after this one's product is issued. Queues run behind the
  /// host, so the fetches get as far ahead of the products as there are slots.
  [[nodiscard]] bool fetches_next(Index step) const;
  /// Whether it is the last of a block that no other block's steps will hide the finishing of.
  [[nodiscard]] bool finishes_own_block(Index step) const;
  [[nodiscard]] std::vector<Index> slices_of_previous_block(Index step) const;

  /// Global rows and columns of C.
  [[nodiscard]] Share block(Index number) const;

  // Positions in a block, and in a step's panels.
  [[nodiscard]] Share whole_block() const;
  [[nodiscard]] Share slice(Index number) const;
  [[nodiscard]] Runs lines_of(const Share& part) const;
  [[nodiscard]] Runs whole_depth() const { return Runs::range(0, geometry.width); }

  [[nodiscard]] std::vector<Stretch> stretches(Index step, const Runs& depth) const;
  /// The positions at which the parts of a ramp end, but for the last. Each part has some of each owner's
  /// cut.
  [[nodiscard]] std::vector<Index> ramp(Index step) const;

  /// The k of the worker's layer, in the order in which each block takes them; and how many of those come
  /// before a step.
  [[nodiscard]] std::vector<Runs> inner_order() const;
  [[nodiscard]] Index inner_before(Index step) const;

  // Buffers in scratch.
  [[nodiscard]] Block panel(BufferId operand, Index step) const;
  [[nodiscard]] Block uploaded(BufferId operand, const Block& panel) const;
  [[nodiscard]] Block converted(BufferId operand, Index step, Index depth) const;
  [[nodiscard]] Block sum(Index number) const;
  [[nodiscard]] Block reduced(Index offset, Index rows, Index cols) const;

  const Plan plan;
  const Geometry geometry;
  const int worker;

 private:
  [[nodiscard]] Runs of_class(Index number) const;
  /// The k that a step takes of each of its classes.
  [[nodiscard]] std::vector<Runs> cuts(Index step) const;
  /// Where the parts of a ramp end in each cut, but for the last.
  [[nodiscard]] std::vector<Index> ramp_in_cut(Index step) const;

  Runs rows_;  ///< of C, that this worker contributes to
  Runs cols_;
};

}  // namespace gridgemm::detail
