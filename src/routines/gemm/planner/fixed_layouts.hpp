#pragma once

#include "routines/gemm/planner/planner.hpp"

namespace gridgemm::detail {

/// Whether each element has the same worker, and the same place there, in both.
bool same_placement(const Distribution& x, const Distribution& y);

/// A plan for operands that the caller has laid out already; `problem` gives their layouts. Those that the
/// plan marks as borrowed are used where they are, and the others must be moved into its layouts. Throws bad
/// input if nothing fits. A Gram product's b may be borrowed from the copy of its a.
Plan plan_for_layouts(const Problem& problem, bool checked, int workers, const Choices& choices,
                      const Machine& machine);

}  // namespace gridgemm::detail
