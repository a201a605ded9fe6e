#include "io/dataset/whole_values.hpp"

#include "io/dataset/selection.hpp"

namespace gridgemm::detail::io {
namespace {

using Bytes = std::vector<std::byte>;

constexpr Index piece_bytes = 4 * MiB;

/// `call` is H5Dread or H5Dwrite.
void transfer(auto call, hid_t dataset, const Block& piece, Bytes& values) {
  const Id type = type_of(dataset);
  values.resize(piece.elements() * H5Tget_size(type.get()));
  const Id file = dataspace_of(dataset);
  piece.select_in(file.get());
  check(call(dataset, type.get(), piece.array().get(), file.get(), H5P_DEFAULT, values.data()));
}

/// Pieces are whole chunks, up to `most_bytes` or else one.
void for_each_piece(hid_t dataset, Index most_bytes, ProgressMonitor& monitor,
                    const std::function<void(const Block&)>& visit) {
  if (H5Sget_simple_extent_npoints(dataspace_of(dataset).get()) <= 0) return;
  const Index elements = most_bytes / Index(H5Tget_size(type_of(dataset).get()));
  for_each_block(extents_of(dataset), chunk_of(dataset), elements, [&](const Block& piece) {
    visit(piece);
    monitor.beat();
  });
}

void copy_chunk(hid_t from, hid_t to, const hsize_t* start, Bytes& stored) {
  hsize_t bytes = 0;
  check(H5Dget_chunk_storage_size(from, start, &bytes));
  stored.resize(bytes);
  std::uint32_t skipped_filters = 0;
#if H5_VERSION_GE(2, 0, 0)
  std::size_t room = bytes;
  check(H5Dread_chunk2(from, H5P_DEFAULT, start, &skipped_filters, stored.data(), &room));
#else
  check(H5Dread_chunk(from, H5P_DEFAULT, start, &skipped_filters, stored.data()));
#endif
  check(H5Dwrite_chunk(to, H5P_DEFAULT, skipped_filters, start, bytes, stored.data()));
}

}  // namespace

void copy_values(hid_t from, hid_t to, ProgressMonitor& monitor) {
  const bool alike = !chunk_of(from).empty() && chunk_of(from) == chunk_of(to) &&
                     H5Pget_nfilters(creation_of(from).get()) == H5Pget_nfilters(creation_of(to).get());
  Bytes values;
  for_each_piece(to, alike ? 0 : piece_bytes, monitor, [&](const Block& piece) {
    if (alike) return copy_chunk(from, to, piece.start.data(), values);
    transfer(H5Dread, from, piece, values);
    transfer(H5Dwrite, to, piece, values);
  });
}

bool same_values(hid_t one, hid_t other, ProgressMonitor& monitor) {
  bool same =
      extents_of(one) == extents_of(other) && check(H5Tequal(type_of(one).get(), type_of(other).get())) > 0;
  Bytes ours;
  Bytes theirs;
  for_each_piece(one, piece_bytes, monitor, [&](const Block& piece) {
    if (!same) return;
    transfer(H5Dread, one, piece, ours);
    transfer(H5Dread, other, piece, theirs);
    same = ours == theirs;
  });
  return same;
}

}  // namespace gridgemm::detail::io
