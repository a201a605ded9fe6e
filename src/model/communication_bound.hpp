#pragma once

#include "core/index.hpp"

namespace gridgemm::detail {

/// The fewest elements that some worker must exchange with others, in any classical product that is spread
/// evenly over `workers`, however much memory they have. The workers hold one copy of each matrix between
/// them, and what a worker holds is not counted. See docs/planning.md.
double least_words(const Shape& shape, int workers);

}  // namespace gridgemm::detail
