#include "io/open_file.hpp"

namespace gridgemm::detail::io {
namespace {

/// Keeps a row of chunks, within reason, so that reading down the matrix decodes each chunk once. Where a
/// chunk has parts of several pages, it keeps all the chunks of those pages.
void size_chunk_cache(hid_t access, const Description& matrix, Index most_bytes) {
  constexpr Index most_chunks = 16384;
  const auto& [extents, chunk] = std::tie(matrix.extents, matrix.chunk);
  Index chunk_bytes = matrix.element.bytes;
  for (const Index extent : chunk) chunk_bytes *= extent;
  Index wanted = ceil_div(extents.back(), chunk.back());
  if (chunk.size() == 3 && chunk[0] > 1) wanted *= ceil_div(extents[1], chunk[1]);
  const Index chunks = std::max<Index>(std::min({wanted, most_bytes / chunk_bytes, most_chunks}), 1);
  check(H5Pset_chunk_cache(access, 4 * chunks + 1, chunks * chunk_bytes, 0), "H5Pset_chunk_cache");
}

}  // namespace

hid_t OpenFile::dataset(const std::string& path, const Description& matrix) {
  if (dataset_ && path == path_) return dataset_.get();
  dataset_ = {};
  const Id access = own(H5Pcreate(H5P_DATASET_ACCESS), "H5Pcreate");
  if (matrix.storage == Storage::chunked) size_chunk_cache(access.get(), matrix, cache_bytes_);
  dataset_ = own(H5Dopen2(get(), path.c_str(), access.get()), "H5Dopen2");
  path_ = path;
  return dataset_.get();
}

void OpenFile::close() {
  dataset_ = {};
  if (shared_) std::exchange(shared_, nullptr)->close();
  if (own_) close_file(std::move(own_));
}

}  // namespace gridgemm::detail::io
