#pragma once

#include "io/input.hpp"

namespace gridgemm::detail {

/// One of the user's entries in a file.
struct Listed {
  std::string name;  ///< what to type after FILE:, or the name of a .npy file
  Extents shape;     ///< as its user means it: a column-major dataset's extents, reversed
  Origin origin;
  std::string refusal;  ///< why it is not a matrix, if it is not
};

/// The entries of FILE, or of FILE:GROUP, in order of name. A slice or a .npy file is one. It needs no MPI.
std::vector<Listed> list_entries(const std::string& name, const Reading& reading);

}  // namespace gridgemm::detail
