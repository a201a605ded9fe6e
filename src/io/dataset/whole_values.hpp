#pragma once

#include "io/hdf5/hdf5.hpp"
#include "platform/progress_monitor.hpp"

// Passes over all values of a dataset, a piece at a time, on one rank.

namespace gridgemm::detail::io {

/// Both have the same shape and type. Chunks that are stored alike are not decoded.
void copy_values(hid_t from, hid_t to, ProgressMonitor& monitor);

/// Whether they have the same shape, type and bytes.
bool same_values(hid_t one, hid_t other, ProgressMonitor& monitor);

}  // namespace gridgemm::detail::io
