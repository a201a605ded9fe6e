#pragma once

#include "tests/mpi/support.hpp"

namespace gridgemm::detail {

/// What a tolerance allows each entry of a * b.
inline Dense normwise_errors(double tolerance, const Dense& a, const Dense& b) {
  return {a.rows, b.cols, [&](Index i, Index j) {
            double row = 0;
            double column = 0;
            for (Index l = 0; l < a.cols; ++l) {
              row += std::norm(a(i, l));
              column += std::norm(b(l, j));
            }
            return tolerance * std::sqrt(row * column);
          }};
}

}  // namespace gridgemm::detail
