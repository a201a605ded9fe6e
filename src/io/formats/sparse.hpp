#pragma once

#include "io/hdf5/links.hpp"

// A sparse matrix is stored as a group of vectors: its values, and two of indices. Producers have no marker
// in common, so it is known by the names and types of those.

namespace gridgemm::detail::io {

/// The names of the members that make the group a sparse matrix; none if it is not one.
std::vector<std::string> sparse_parts(Links& links, const ObjectPtr& group);

}  // namespace gridgemm::detail::io
