#pragma once

#include "routines/gemm/steps.hpp"

namespace gridgemm::detail {

/// Products that together do a step's task, and that leave out the zeros of a triangular A, but for those in
/// the stairs along its diagonal.
std::vector<Multiply> nonzero_parts(const Steps& steps, Index step, const Multiply& task);

/// Likewise, conversions of all that those products read.
std::vector<Convert> nonzero_parts(const Steps& steps, Index step, const Convert& task);

}  // namespace gridgemm::detail
