#pragma once

#include <vector>

#include "engine/matrix.hpp"
#include "engine/team.hpp"
#include "kernels/residue/operands.hpp"

namespace gridgemm::detail {

/// log2(x) in kernels::log_steps per bit, rounded up. It uses only operations that all processors round
/// alike.
int log_above(double x);

/// What two passes over an operand's lines found. Sizes are logarithms, as from log_above, and each is the
/// largest over the lines that are finite and not zero. All ranks have the same, whatever the layout.
struct Survey {
  static constexpr int none = -(1 << 20);
  static constexpr int unbounded = 1 << 20;

  int exact = none;     ///< a line's norm over its last bit: scaled up to this, it is rounded nowhere
  int relative = none;  ///< likewise, or so that rounding changes no element by more than it may
  int spread = none;    ///< a line's norm over a size that three quarters of its elements reach
  int span = 0;         ///< whole bits from a line's norm down to its smallest element
  Index widest_line = 0;
  int irregular = 0;  ///< kernels::holds_nan | kernels::holds_infinity

  std::vector<std::vector<kernels::Line>> records;  ///< of the lines of each of this rank's workers
  Handle<Index> charge;
};

/// The lines are the matrix's rows. An element may be rounded by `tolerance` of itself. Collective; needs
/// staging.
Survey survey_rows(Team& team, const Matrix& matrix, double tolerance);

}  // namespace gridgemm::detail
