#pragma once

#include "io/commit/contents.hpp"

// A finished result's compressed copy. The ranks take its chunks in turn, one each at a time, and rank 0
// writes them: so HDF5 filters nothing, and no rank holds more than a few chunks.

namespace gridgemm::detail::io {

/// Whether any dataset has more than one value. The others stay plain.
bool is_compressible(const Contents& contents);

/// Bytes of the copy, at most.
Index compressed_bytes(const Contents& contents);

/// Copies the values of the closed file `plain` into the new file `compressed`. Collective, and an error is
/// thrown on all ranks. Its message starts with `subject`.
void compress(const Communicator& comm, const Contents& contents, const fs::path& plain,
              const fs::path& compressed, const std::string& subject);

}  // namespace gridgemm::detail::io
