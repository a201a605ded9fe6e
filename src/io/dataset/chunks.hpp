#pragma once

#include "io/dataset/selection.hpp"
#include "io/hdf5/inspect.hpp"

// Reading a chunked dataset within the memory caps, and without reading its chunks many times over.

namespace gridgemm::detail::io {

/// HDF5 takes some KiB for each chunk of a selection.
inline constexpr Index most_chunks_per_read = 512;

Index chunk_bytes(const Description& matrix);

/// Whether a cache of that size can keep a row of the dataset's chunks; of a stack, all chunks of a page.
bool caches_all_it_wants(const Description& matrix, Index cache_bytes);

/// Whether a few rows lie in so many narrow chunks, with no room to cache them, that each of HDF5's reads
/// would get only a few values.
bool scatters_its_rows(const Description& matrix, Index cache_bytes);

/// How many chunks the cache should keep while `wanted` is read. HDF5 reads a chunk whole in order to cache
/// it. So this is 0 for uncompressed chunks that would be evicted before most of their values were used.
Index chunks_to_cache(const Description& matrix, Index cache_bytes, const Block& wanted);

/// H5Dread in pieces of a few chunks. `cached` says whether `dataset` has a cache.
void read_chunks(hid_t dataset, const Description& matrix, bool cached, hid_t type, const Selection& spaces,
                 std::byte* dense);

}  // namespace gridgemm::detail::io
