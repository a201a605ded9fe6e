#pragma once

#include "io/hdf5/hdf5.hpp"

// A result's dataset or group, in its own file or in its target. Nothing here is collective.

namespace gridgemm::detail::io {

Id open_object(hid_t file, const std::string& path);

/// `path`, and if it is a group, then its members.
std::vector<std::string> paths_in(hid_t file, const std::string& path);

/// Whether the root records the order in which its members were made. netCDF changes only such a file.
bool tracks_order(hid_t file);

/// Has a new group, or a new file's root, record that.
void track_order(hid_t creation);

Id group_creation(bool tracked);

}  // namespace gridgemm::detail::io
