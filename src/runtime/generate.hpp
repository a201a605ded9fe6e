#pragma once

#include "runtime/matrix.hpp"
#include "runtime/team.hpp"

namespace gridgemm::detail {

/// Fills a matrix, wherever it resides, with values that depend only on the draw, the type and their
/// position. Collective; needs staging.
void fill_random(Team& team, const Matrix& matrix, kernels::Draw draw, const Progress& progress = {});

}  // namespace gridgemm::detail
