#pragma once

#include "io/naming.hpp"

// Tells a slice at the end of a name from brackets that are part of it. These look into files, so one rank
// calls them.

namespace gridgemm::detail::io {

struct SlicedName {
  MatrixName array;
  std::string slice;  ///< with its brackets; empty if there is none

  [[nodiscard]] std::string text() const { return array.text() + slice; }
};

/// Splits FILE[:DATASET][[SLICE]]. A file or a dataset that has the whole name is never sliced.
SlicedName split_input_name(const std::string& name);

/// Bad input if an output's name ends in a slice. As in C[1], integers alone are part of a new name, unless
/// they follow something that exists or a file's extension.
void refuse_sliced_output(const std::string& name);

}  // namespace gridgemm::detail::io
