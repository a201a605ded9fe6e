#include "io/hdf5/open_file.hpp"

#include "io/dataset/chunks.hpp"
#include "io/dataset/virtual.hpp"

namespace gridgemm::detail::io {
namespace {

/// The elements of `to` that correspond to those of `from` that `filter` also selects.
Id project(const Id& from, const Id& to, const Id& filter) {
  return own(H5Sselect_project_intersection(from.get(), to.get(), filter.get()));
}

}  // namespace

void OpenFile::turn_to(const std::string& path) {
  if (path == path_) return;
  dataset_ = {};
  sources_.clear();
  path_ = path;
}

hid_t OpenFile::dataset(const std::string& path) {
  turn_to(path);
  if (!dataset_) dataset_ = own(H5Dopen2(get(), path.c_str(), H5P_DEFAULT));
  return dataset_.get();
}

hid_t OpenFile::dataset_with_cache(const Description& matrix, Index chunks) {
  if (dataset_ && chunks == cached_chunks_) return dataset_.get();
  dataset_ = {};
  const Id access = own(H5Pcreate(H5P_DATASET_ACCESS));
  check(H5Pset_chunk_cache(access.get(), 4 * chunks + 1, chunks * chunk_bytes(matrix), 0));
  dataset_ = own(H5Dopen2(get(), path_.c_str(), access.get()));
  cached_chunks_ = chunks;
  return dataset_.get();
}

void OpenFile::read_unchanged(const Description& matrix, const std::function<void()>& reads) const {
  const auto expect_unchanged = [&] {
    if (input_) input_->watch.expect_unchanged();
    for (const FileWatch& raw : matrix.raw_files) raw.expect_unchanged();
  };
  try {
    reads();
  } catch (const Error&) {
    expect_unchanged();  // which would be the real cause
    throw;
  }
  expect_unchanged();
}

// NOLINTBEGIN(misc-no-recursion): a source may be virtual, and inspect_virtual() has bounded the depth
void OpenFile::read(const std::string& path, const Description& matrix, hid_t type, const Selection& spaces,
                    std::byte* dense) {
  // HDF5 may have to read a header or an index first, and another dataset's could make it overrun a buffer.
  if (input_ && (path != path_ || matrix.storage == Storage::chunked)) input_->watch.expect_unchanged();
  turn_to(path);
  read_unchanged(matrix, [&] {
    if (matrix.sources) return read_virtual(matrix, type, spaces, dense);
    if (matrix.storage == Storage::chunked) {
      const Index chunks = chunks_to_cache(matrix, cache_bytes_, bounds_of(spaces.file.get()));
      return read_chunks(dataset_with_cache(matrix, chunks), matrix, chunks > 0, type, spaces, dense);
    }
    check(H5Dread(dataset(path), type, spaces.memory.get(), spaces.file.get(), H5P_DEFAULT, dense));
  });
}

// HDF5 would open each source by name when it first needs it, and read fill values if it is gone by then.
void OpenFile::read_virtual(const Description& matrix, hid_t type, const Selection& spaces,
                            std::byte* dense) {
  const auto& [mappings, fill] = *matrix.sources;
  if (!fill.empty())
    check(H5Dfill(fill.data(), matrix.element.stored.get(), dense, type, spaces.memory.get()));

  const Block wanted = bounds_of(spaces.file.get());
  std::vector<const VirtualMapping*> near;
  decltype(sources_) open;
  for (const VirtualMapping& mapping : mappings) {
    if (!mapping.bounds.overlaps(wanted)) continue;
    near.push_back(&mapping);
    open.try_emplace(mapping.source.get(), std::move(sources_[mapping.source.get()]));
  }
  sources_ = std::move(open);

  for (const VirtualMapping* mapping : near) {
    Id memory = project(spaces.file, spaces.memory, mapping->target);
    if (selected(memory.get()) == 0) continue;
    const VirtualSource& source = *mapping->source;
    auto& file = sources_.at(&source);
    if (!file) file = std::make_unique<OpenFile>(source.file, 0);
    file->cache_bytes_ = cache_bytes_ / std::ssize(sources_);
    file->read(source.path, source.matrix, type,
               {project(mapping->target, mapping->part, spaces.file), std::move(memory)}, dense);
  }
}
// NOLINTEND(misc-no-recursion)

Handle<int> OpenFile::sweep() {
  turn_to("");
  return {0, [this, usual = std::exchange(cache_bytes_, 0)](int /*unused*/) {
            turn_to("");
            cache_bytes_ = usual;
          }};
}

void OpenFile::close() {
  turn_to("");
  if (shared_) std::exchange(shared_, nullptr)->close();
  if (own_) close_file(std::move(own_));
}

}  // namespace gridgemm::detail::io
