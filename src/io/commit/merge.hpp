#pragma once

#include "io/commit/atomic_replace.hpp"

namespace gridgemm::detail::io {

/// Makes merged_path(result): a copy of the target, with the result in place of whatever had its name. Not
/// collective.
void merge(const fs::path& result, const Target& target, ProgressMonitor& monitor);

}  // namespace gridgemm::detail::io
