#pragma once

#include "routines/gemm/planner/planner.hpp"
#include "routines/gemm/planner/score.hpp"

// A product from files may run as a row of smaller ones, each for a slab of C. One operand is read once and
// stays. While a slab is multiplied, the last one is written and the next one's part of the other operand
// read.

namespace gridgemm::detail {

struct PipelinedPlan {
  Plan slab;  ///< its operands are on the devices, and borrowed
  Index slabs = 1;
  bool of_rows = true;  ///< and so A moves; otherwise B does
  Footprint buffers;    ///< the operands, and the staging that moves them
  Machine machine;      ///< with the memory that those leave

  [[nodiscard]] Index lines() const { return of_rows ? slab.shape.m : slab.shape.n; }
};

/// The reading and writing that no slab's product hides.
FilePhases predict_exposed(const PipelinedPlan& plan, int workers);

/// If that is predicted to end clearly sooner than `whole`, which is the best plan for all of the problem.
std::optional<PipelinedPlan> plan_pipelined(const Problem& problem, const Plan& whole, int workers,
                                            const Choices& choices, const Machine& machine);

}  // namespace gridgemm::detail
