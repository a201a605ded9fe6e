#pragma once

#include "io/commit/atomic_replace.hpp"

namespace gridgemm::detail::io {

/// Whether a dataset may grow, as one with an unlimited dimension of netCDF does.
bool is_extendible(hid_t dataset);

/// Makes merged_path(result): a copy of the target, with the result in place of whatever had its name. Not
/// collective.
void merge(const fs::path& result, const Target& target, ProgressMonitor& monitor);

}  // namespace gridgemm::detail::io
