#pragma once

#include "runtime/matrix.hpp"
#include "runtime/team.hpp"

namespace gridgemm::detail {

/// Consecutive entries of a matrix's diagonal, from entry `start` on, as one row.
struct DiagonalRun {
  Index start;
  View entries;
};

/// Those that a worker owns, in runs of at most `longest`.
std::vector<DiagonalRun> diagonal_runs(const Matrix& matrix, const Worker& worker, Index longest);

/// Of a matrix in any memory, for all ranks. Collective; needs staging.
std::vector<Scalar> diagonal_of(Team& team, const Matrix& matrix);

}  // namespace gridgemm::detail
