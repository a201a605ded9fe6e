#include "io/open_file.hpp"

namespace gridgemm::detail::io {
namespace {

Index chunk_bytes(const Description& matrix) {
  Index bytes = matrix.element.bytes;
  for (const Index extent : matrix.chunk) bytes *= extent;
  return bytes;
}

/// With a row of chunks, reading down the matrix decodes each chunk once. A stack wants those of a page.
Index chunks_wanted(const Description& matrix) {
  const auto& [extents, chunk] = std::tie(matrix.extents, matrix.chunk);
  return ceil_div(extents.back(), chunk.back()) * (chunk.size() == 3 ? ceil_div(extents[1], chunk[1]) : 1);
}

Index chunks_kept(const Description& matrix, Index cache_bytes) {
  constexpr Index most_chunks = 16384;
  return std::max<Index>(std::min({chunks_wanted(matrix), cache_bytes / chunk_bytes(matrix), most_chunks}),
                         1);
}

}  // namespace

bool caches_all_it_wants(const Description& matrix, Index cache_bytes) {
  return chunks_kept(matrix, cache_bytes) == chunks_wanted(matrix);
}

hid_t OpenFile::dataset(const std::string& path, const Description& matrix) {
  if (dataset_ && path == path_) return dataset_.get();
  dataset_ = {};
  const Id access = own(H5Pcreate(H5P_DATASET_ACCESS), "H5Pcreate");
  if (matrix.storage == Storage::chunked) {
    const Index chunks = chunks_kept(matrix, cache_bytes_);
    check(H5Pset_chunk_cache(access.get(), 4 * chunks + 1, chunks * chunk_bytes(matrix), 0),
          "H5Pset_chunk_cache");
  } else if (!matrix.sources.empty()) {
    // Each source gets a cache of this size, which is HDF5's usual one at least.
    const Index share = std::max(cache_bytes_ / std::ssize(matrix.sources), MiB);
    check(H5Pset_chunk_cache(access.get(), H5D_CHUNK_CACHE_NSLOTS_DEFAULT, share, 0), "H5Pset_chunk_cache");
  }
  dataset_ = own(H5Dopen2(get(), path.c_str(), access.get()), "H5Dopen2");
  path_ = path;
  return dataset_.get();
}

Handle<int> OpenFile::sweep() {
  dataset_ = {};
  return {0, [this, usual = std::exchange(cache_bytes_, 0)](int /*unused*/) {
            dataset_ = {};
            cache_bytes_ = usual;
          }};
}

void OpenFile::close() {
  dataset_ = {};
  if (shared_) std::exchange(shared_, nullptr)->close();
  if (own_) close_file(std::move(own_));
}

}  // namespace gridgemm::detail::io
