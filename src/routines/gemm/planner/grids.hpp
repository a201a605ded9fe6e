#pragma once

#include <vector>

#include "model/machine.hpp"
#include "routines/gemm/choices.hpp"
#include "routines/gemm/plan.hpp"

namespace gridgemm::detail {

/// The few grids of at most `workers` that are worth planning in detail, by a rough estimate of their time.
/// Each is numbered so that its heaviest traffic stays inside nodes. Memory plays no part, but the list holds
/// grids from one layer, which needs the least, up to the number that moves the fewest words.
std::vector<Grid> promising_grids(const Shape& shape, Type type, int workers, const Choices& choices,
                                  const Machine& machine);

}  // namespace gridgemm::detail
