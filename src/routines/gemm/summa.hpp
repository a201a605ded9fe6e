#pragma once

#include "routines/gemm/steps.hpp"

namespace gridgemm::detail {

/// One worker's tasks for one step of SUMMA, in the order in which the host issues them. Each round is made
/// on demand, so a schedule's size depends on neither the matrices nor the grid.
std::vector<GemmTask> summa_round(const Steps& steps, Index step);

}  // namespace gridgemm::detail
