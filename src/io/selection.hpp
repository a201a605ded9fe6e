#pragma once

#include "core/runs.hpp"
#include "io/hdf5.hpp"

namespace gridgemm::detail::io {

/// Matching dataspaces for some of a dataset's elements and for a dense row-major array of them.
struct Selection {
  Id file;
  Id memory;
};

Id matrix_space(Index rows, Index cols);

/// A union of nine regular hyperslabs at most, however many runs there are. With no rows or no columns it
/// selects nothing in both spaces, which is how a rank with no share joins a collective call.
Selection select(hid_t dataset, const Runs& rows, const Runs& cols);

}  // namespace gridgemm::detail::io
