#pragma once

#include <string>

#include "core/shape_rules.hpp"

namespace gridgemm::detail {

// A dataset's extents are as h5py shows them. It has three axes at most.

/// "3x4x5", "a vector of 3" or "a scalar".
std::string format_extents(const Extents& extents);

/// A dataset's values, in their order, as a row-major matrix. Axes of extent 1 aside, the columns are the
/// last axis or there is only one, and the rows run through two axes at most.
struct Folding {
  Extents extents;
  Index rows = 0;
  Index cols = 0;
  bool complex_axis = false;  ///< the dataspace has one more axis, of each value's real and imaginary part

  /// The last axis makes the columns. So a vector is one row, and a stack's pages lie one below another.
  static Folding of(const Extents& extents);
};

}  // namespace gridgemm::detail
