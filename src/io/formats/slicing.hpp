#pragma once

#include "io/dataset/subarray.hpp"
#include "io/formats/lookup.hpp"

namespace gridgemm::detail::io {

/// What `slice` takes of an array in the shape that its producer shows, or all of it if that is empty. It
/// gives `found` the extents and the order of that part. Not collective.
Subarray take_slice(Found& found, const std::string& slice);

}  // namespace gridgemm::detail::io
