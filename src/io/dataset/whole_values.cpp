#include "io/dataset/whole_values.hpp"

#include <algorithm>

#include "io/dataset/boxes.hpp"
#include "io/hdf5/inspect.hpp"

namespace gridgemm::detail::io {
namespace {

using Sizes = std::vector<hsize_t>;
using Bytes = std::vector<std::byte>;

constexpr Index piece_bytes = 4 * MiB;

Id type_of(hid_t dataset) { return own(H5Dget_type(dataset), "H5Dget_type"); }
Id creation_of(hid_t dataset) { return own(H5Dget_create_plist(dataset), "H5Dget_create_plist"); }

/// Part of a dataset.
struct Piece {
  Sizes start;
  Sizes size;
  Index bytes;

  /// `call` is H5Dread or H5Dwrite.
  void move(hid_t dataset, Bytes& values, auto call, const char* name) const {
    values.resize(bytes);
    const Id file = own(H5Dget_space(dataset), "H5Dget_space");
    if (!size.empty()) {
      check(H5Sselect_hyperslab(file.get(), H5S_SELECT_SET, start.data(), nullptr, size.data(), nullptr),
            "H5Sselect_hyperslab");
    }
    const Id memory = own(H5Screate_simple(int(size.size()), size.data(), nullptr), "H5Screate_simple");
    check(call(dataset, type_of(dataset).get(), memory.get(), file.get(), H5P_DEFAULT, values.data()), name);
  }
};

/// Pieces are whole chunks, up to `most_bytes` or else one. Further axes than three stay whole.
void for_each_piece(hid_t dataset, Index most_bytes, ProgressMonitor& monitor,
                    const std::function<void(const Piece&)>& visit) {
  const Sizes extents = extents_of(dataset);
  const Sizes chunk = chunk_of(dataset);
  if (H5Sget_simple_extent_npoints(own(H5Dget_space(dataset), "H5Dget_space").get()) <= 0) return;
  const std::size_t axes = std::min<std::size_t>(extents.size(), 3);
  auto bytes = Index(H5Tget_size(type_of(dataset).get()));
  for (std::size_t axis = axes; axis < extents.size(); ++axis) bytes *= Index(extents[axis]);
  Box whole{.size = {1, 1, 1}};
  Sides grain{1, 1, 1};
  std::copy_n(extents.begin(), axes, whole.size.begin());
  if (!chunk.empty()) std::copy_n(chunk.begin(), axes, grain.begin());

  const Boxes boxes(whole, grain, std::max<Index>(most_bytes / bytes, 1));
  for (Index number = 0; number < boxes.count(); ++number) {
    const Box box = boxes[number];
    Piece piece{Sizes(extents.size()), extents, box.elements() * bytes};
    std::copy_n(box.start.begin(), axes, piece.start.begin());
    std::copy_n(box.size.begin(), axes, piece.size.begin());
    visit(piece);
    monitor.beat();
  }
}

void copy_chunk(hid_t from, hid_t to, const hsize_t* start, Bytes& stored) {
  hsize_t bytes = 0;
  check(H5Dget_chunk_storage_size(from, start, &bytes), "H5Dget_chunk_storage_size");
  stored.resize(bytes);
  std::uint32_t skipped_filters = 0;
#if H5_VERSION_GE(2, 0, 0)
  std::size_t room = bytes;
  check(H5Dread_chunk2(from, H5P_DEFAULT, start, &skipped_filters, stored.data(), &room), "H5Dread_chunk");
#else
  check(H5Dread_chunk(from, H5P_DEFAULT, start, &skipped_filters, stored.data()), "H5Dread_chunk");
#endif
  check(H5Dwrite_chunk(to, H5P_DEFAULT, skipped_filters, start, bytes, stored.data()), "H5Dwrite_chunk");
}

}  // namespace

Sizes chunk_of(hid_t dataset) {
  const Id creation = creation_of(dataset);
  if (H5Pget_layout(creation.get()) != H5D_CHUNKED) return {};
  Sizes chunk(H5S_MAX_RANK);
  chunk.resize(check(H5Pget_chunk(creation.get(), H5S_MAX_RANK, chunk.data()), "H5Pget_chunk"));
  return chunk;
}

void copy_values(hid_t from, hid_t to, ProgressMonitor& monitor) {
  const bool alike = !chunk_of(from).empty() && chunk_of(from) == chunk_of(to) &&
                     H5Pget_nfilters(creation_of(from).get()) == H5Pget_nfilters(creation_of(to).get());
  Bytes values;
  for_each_piece(to, alike ? 0 : piece_bytes, monitor, [&](const Piece& piece) {
    if (alike) return copy_chunk(from, to, piece.start.data(), values);
    piece.move(from, values, H5Dread, "H5Dread");
    piece.move(to, values, H5Dwrite, "H5Dwrite");
  });
}

bool same_values(hid_t one, hid_t other, ProgressMonitor& monitor) {
  bool same = extents_of(one) == extents_of(other) &&
              check(H5Tequal(type_of(one).get(), type_of(other).get()), "H5Tequal") > 0;
  Bytes ours;
  Bytes theirs;
  for_each_piece(one, piece_bytes, monitor, [&](const Piece& piece) {
    if (!same) return;
    piece.move(one, ours, H5Dread, "H5Dread");
    piece.move(other, theirs, H5Dread, "H5Dread");
    same = ours == theirs;
  });
  return same;
}

}  // namespace gridgemm::detail::io
