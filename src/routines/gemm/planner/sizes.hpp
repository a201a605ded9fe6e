#pragma once

#include <vector>

#include "routines/gemm/planner/planner.hpp"

// The tiles, blocks and panels that the planner tries.

namespace gridgemm::detail {

using Residences = std::array<Residence, 3>;  ///< of A, B and C

/// The plan with the smallest buffers that the planner will use. Where it does not fit, none does.
Plan leanest_plan(const Problem& problem, const Grid& grid, const Residences& residences,
                  const Choices& choices);

/// The lean plan's own tiles, and then ones that are longer along k.
std::vector<Shape> tile_options(const Plan& lean, const Choices& choices);

/// Heights or widths of a block, largest first.
std::vector<Index> block_options(Index extent);

/// Widest first.
std::vector<Index> panel_options(const Plan& plan, const Machine& machine);

/// Whether the panels are packed wider than makes a GEMM any faster, at a cost in memory that matters; or
/// whether planes of residues take more room than the worker's shares of A, B and C do.
bool wastes_scratch(const Plan& plan, const Geometry& geometry);

}  // namespace gridgemm::detail
