#include "io/compression/compress.hpp"

#include <zlib.h>

#include <algorithm>
#include <cmath>

#include "io/dataset/selection.hpp"
#include "io/first_rank.hpp"

namespace gridgemm::detail::io {
namespace {

/// The most that fits HDF5's default cache of chunks.
constexpr Index most_chunk_bytes = MiB;
constexpr int deflate_level = 1;

using Sizes = std::vector<hsize_t>;

Index values_in(const NewDataset& dataset) { return dataset.folding.rows * dataset.folding.cols; }
bool is_chunked(const NewDataset& dataset) { return values_in(dataset) > 1; }

/// A dataset's chunks: near square, in several pages only if those are small, and of about equal parts of
/// each axis, as the last chunks are padded.
struct Chunking {
  Sizes chunk;
  Index bytes;
  Index count = 1;

  explicit Chunking(const NewDataset& dataset)
      : chunk(dataset.folding.extents.size()), bytes(size_of(dataset.type)) {
    const Extents& extents = dataset.folding.extents;
    const auto room = [&] { return most_chunk_bytes / bytes; };
    const auto cut = [&](std::size_t axis, Index longest) {
      const Index length = ceil_div(extents[axis], ceil_div(extents[axis], longest));
      chunk[axis] = length;
      bytes *= length;
      count *= ceil_div(extents[axis], length);
    };
    if (const std::size_t axes = extents.size(); axes >= 2) {
      cut(extents[axes - 1] <= extents[axes - 2] ? axes - 1 : axes - 2, Index(std::sqrt(room())));
    }
    for (std::size_t axis = extents.size(); axis-- > 0;) {
      if (chunk[axis] == 0) cut(axis, room());
    }
  }
};

/// One chunk.
struct OutputChunk {
  const NewDataset* dataset;
  Sizes chunk;
  Sizes start;
  Sizes inside;  ///< the part of the chunk that is not padding
  Index bytes;
};

/// The chunks of all datasets, numbered through.
class Pieces {
 public:
  explicit Pieces(const Contents& contents) : datasets_(contents.datasets) {
    for (const NewDataset& dataset : datasets_)
      firsts_.push_back(firsts_.back() + (is_chunked(dataset) ? Chunking(dataset).count : 0));
  }

  [[nodiscard]] Index count() const { return firsts_.back(); }

  [[nodiscard]] OutputChunk operator[](Index number) const {
    const auto first = std::ranges::upper_bound(firsts_, number) - 1;
    const NewDataset& dataset = datasets_[first - firsts_.begin()];
    const Chunking chunking(dataset);
    OutputChunk piece{&dataset, chunking.chunk, chunking.chunk, chunking.chunk, chunking.bytes};
    number -= *first;
    for (std::size_t axis = piece.chunk.size(); axis-- > 0;) {
      const Index extent = dataset.folding.extents[axis];
      const Index chunks = ceil_div(extent, Index(piece.chunk[axis]));
      piece.start[axis] = number % chunks * piece.chunk[axis];
      piece.inside[axis] = std::min(piece.chunk[axis], extent - piece.start[axis]);
      number /= chunks;
    }
    return piece;
  }

 private:
  std::span<const NewDataset> datasets_;
  std::vector<Index> firsts_{0};
};

Id creation_of(const NewDataset& dataset) {
  if (!is_chunked(dataset)) return contiguous_creation();
  const Sizes chunk = Chunking(dataset).chunk;
  Id creation = own(H5Pcreate(H5P_DATASET_CREATE), "H5Pcreate");
  check(H5Pset_chunk(creation.get(), int(chunk.size()), chunk.data()), "H5Pset_chunk");
  check(H5Pset_shuffle(creation.get()), "H5Pset_shuffle");
  check(H5Pset_deflate(creation.get(), deflate_level), "H5Pset_deflate");
  return creation;
}

Id open_in(const Id& file, const Contents& contents, const NewDataset& dataset) {
  return own(H5Dopen2(file.get(), contents.path_of(dataset).c_str(), H5P_DEFAULT), "H5Dopen2");
}

std::vector<Bytef> read_chunk(const Id& file, const Contents& contents, const OutputChunk& piece) {
  const auto part = [&](const Extents& extents, const Sizes& start) {
    Id space = space_of(extents);
    check(
        H5Sselect_hyperslab(space.get(), H5S_SELECT_SET, start.data(), nullptr, piece.inside.data(), nullptr),
        "H5Sselect_hyperslab");
    return space;
  };
  std::vector<Bytef> values(piece.bytes);
  check(H5Dread(open_in(file, contents, *piece.dataset).get(), contents.type_of(*piece.dataset).get(),
                part({piece.chunk.begin(), piece.chunk.end()}, Sizes(piece.chunk.size())).get(),
                part(piece.dataset->folding.extents, piece.start).get(), H5P_DEFAULT, values.data()),
        "H5Dread");
  return values;
}

/// What the filters of creation_of() would make of a chunk.
std::string encode(const std::vector<Bytef>& values, Index element_bytes) {
  const Index count = std::ssize(values) / element_bytes;
  std::vector<Bytef> shuffled(values.size());
  for (Index byte = 0; byte < element_bytes; ++byte) {
    for (Index i = 0; i < count; ++i) shuffled[byte * count + i] = values[i * element_bytes + byte];
  }
  uLongf length = compressBound(shuffled.size());
  std::string deflated(length, '\0');
  const int status = compress2(reinterpret_cast<Bytef*>(deflated.data()), &length, shuffled.data(),
                               shuffled.size(), deflate_level);
  if (status != Z_OK) throw failure("cannot compress the result: {}", zError(status));
  deflated.resize(length);
  return deflated;
}

void copy_lone_values(const Id& from, const Id& to, const Contents& contents) {
  for (const NewDataset& dataset : contents.datasets) {
    if (values_in(dataset) != 1) continue;
    const Id type = contents.type_of(dataset);
    std::vector<std::byte> value(size_of(dataset.type));
    check(H5Dread(open_in(from, contents, dataset).get(), type.get(), H5S_ALL, H5S_ALL, H5P_DEFAULT,
                  value.data()),
          "H5Dread");
    check(H5Dwrite(open_in(to, contents, dataset).get(), type.get(), H5S_ALL, H5S_ALL, H5P_DEFAULT,
                   value.data()),
          "H5Dwrite");
  }
}

}  // namespace

bool is_compressible(const Contents& contents) { return std::ranges::any_of(contents.datasets, is_chunked); }

Index compressed_bytes(const Contents& contents) {
  constexpr Index index_root = 4 * KiB;
  constexpr Index index_entry = 256;
  Index bytes = file_bytes(contents);
  for (const NewDataset& dataset : contents.datasets) {
    if (!is_chunked(dataset)) continue;
    const Chunking chunking(dataset);
    bytes += index_root + chunking.count * (Index(compressBound(chunking.bytes)) + index_entry) -
             values_in(dataset) * size_of(dataset.type);
  }
  return bytes;
}

void compress(const Communicator& comm, const Contents& contents, const fs::path& plain,
              const fs::path& compressed, const std::string& subject) {
  const auto on_each = [&](const std::function<void()>& work) { comm.agree([&] { about(subject, work); }); };
  const auto on_first = [&](const std::function<void()>& work) {
    on_first_rank(comm, [&] { about(subject, work); });
  };
  const Pieces pieces(contents);
  Id from;
  Id to;
  on_each([&] { from = own(H5Fopen(plain.c_str(), H5F_ACC_RDONLY, scratch_access().get()), "H5Fopen"); });
  on_first([&] {
    to = lay_out(compressed, contents, compressed_bytes(contents), creation_of, *comm.monitor());
    copy_lone_values(from, to, contents);
  });

  for (Index first = 0; first < pieces.count(); first += comm.size()) {
    const auto busy = int(std::min<Index>(comm.size(), pieces.count() - first));
    std::string ours;
    on_each([&] {
      if (comm.rank() >= busy) return;
      const OutputChunk piece = pieces[first + comm.rank()];
      ours = encode(read_chunk(from, contents, piece), size_of(piece.dataset->type));
      comm.monitor()->beat();
    });

    std::exception_ptr error;  // held back, as the other ranks are still sending
    for (int rank = 0; rank < busy; ++rank) {
      const std::string theirs = comm.pass(ours, rank, 0);
      if (comm.rank() != 0 || error) continue;
      try {
        const QuietErrors quiet;
        const OutputChunk piece = pieces[first + rank];
        check(H5Dwrite_chunk(open_in(to, contents, *piece.dataset).get(), H5P_DEFAULT, 0, piece.start.data(),
                             theirs.size(), theirs.data()),
              "H5Dwrite_chunk");
      } catch (const std::exception&) {
        error = std::current_exception();
      }
    }
    on_first([&] {
      if (error) std::rethrow_exception(error);
    });
  }
  from = {};  // on a network file system, before rank 0 may remove it
  on_first([&] { close_file(std::move(to)); });
}

}  // namespace gridgemm::detail::io
