#pragma once

#include "runtime/matrix.hpp"

namespace gridgemm::detail {

struct Scaling;

/// c = alpha * a * b + beta * old_c. The operands lie as the plan says.
struct Product {
  Scalar alpha = 1;
  Matrix a;
  Matrix b;
  Scalar beta = 0;
  Matrix old_c;  ///< `c` itself, unless that is in a file; not read when beta is 0
  Matrix c;
  const Scaling* scaling = nullptr;  ///< for a plan that multiplies planes of bytes

  /// In what a front gives the driver, an `old_c` that is no matrix stands for c.
  [[nodiscard]] bool adds_to_c() const { return beta != 0.0 && !old_c.store() && old_c.shares().empty(); }
};

}  // namespace gridgemm::detail
