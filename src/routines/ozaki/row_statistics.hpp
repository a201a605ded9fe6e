#pragma once

#include <vector>

#include "kernels/residue/operands.hpp"
#include "routines/ozaki/sample.hpp"

namespace gridgemm::detail {

/// What a scan of an operand's lines found. But for `records`, all ranks have the same, whatever the layout.
/// Lines that are zero or not finite count only in `nonfinite`.
struct LineStatistics {
  /// The lines of one row, or one column, of the moduli blocks.
  struct Band {
    int exact = 0;                                          ///< the largest Line::exact
    std::array<std::uint32_t, kernels::log_steps> sizes{};  ///< how many have each size, modulo a bit
  };

  /// The largest of each logarithm, and the fewest nonzeros, of any line.
  kernels::Line worst{.size = -kernels::unbounded, .nonzeros = ~0U, .last_bit = INT16_MIN};
  double least_sum_squared = HUGE_VAL;  ///< at most the square of any line's 1-norm over its 2-norm
  double coarseness = 0;                ///< the square of the part of a line's size that is rounding, at most
  int span = 0;                         ///< whole bits from a line's norm down to its smallest element
  Index widest_line = 0;
  int nonfinite = 0;  ///< kernels::holds_nan | kernels::holds_infinity
  std::vector<Band> bands;

  std::vector<std::vector<kernels::Line>> records;  ///< of the lines of each of this rank's workers
  Handle<Index> reservation;
};

struct ScanOptions {
  Shifts shifts;
  int direction = 1;   ///< of the shifts
  Index band = 1;      ///< lines in each
  int likely_top = 0;  ///< lines whose largest elements are far from 2 to this take a second scan
};

/// The lines are the matrix's rows. Collective; needs staging.
LineStatistics scan_lines(Team& team, const Matrix& matrix, const ScanOptions& options);

/// Powers of two that bring the largest elements of each column of A and of its row of B together. There are
/// none if they are together already, or if k is too long to keep one for each. Collective; needs staging.
std::vector<std::int16_t> balancing_shifts(Team& team, const Matrix& a, const Matrix& b);

}  // namespace gridgemm::detail
