#pragma once

#include "io/hdf5/inspect.hpp"

namespace gridgemm::detail::io {

/// Fills in how the values are stored. Bad input says why they cannot all be read. `depth` counts the virtual
/// datasets that have led to this one.
void inspect_storage(hid_t dataset, Description& matrix, int depth = 0);

/// Bad input if that many ranks of one node would run out of memory, each decoding a chunk.
void expect_room_to_decode(const Description& matrix, int ranks);

/// Bad input, which starts with `gaps`, unless the dataset says what stands where nothing was written.
void accept_gaps(hid_t dataset, const std::string& gaps);

}  // namespace gridgemm::detail::io
