#include "io/compression/compress.hpp"

#include <zlib.h>

#include <algorithm>
#include <cmath>

#include "io/dataset/selection.hpp"
#include "io/dataset/whole_values.hpp"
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

/// One chunk, without its padding.
struct OutputChunk : Block {
  const NewDataset* dataset;
};

Id chunked_creation(const NewDataset& dataset) {
  if (!is_chunked(dataset)) return contiguous_creation();
  const Sizes chunk = Chunking(dataset).chunk;
  Id creation = own(H5Pcreate(H5P_DATASET_CREATE));
  check(H5Pset_chunk(creation.get(), int(chunk.size()), chunk.data()));
  check(H5Pset_shuffle(creation.get()));
  check(H5Pset_deflate(creation.get(), deflate_level));
  return creation;
}

std::vector<Bytef> read_chunk(const Id& file, const Contents& contents, const OutputChunk& piece) {
  const Id dataset = open_object(file.get(), contents.path_of(*piece.dataset));
  const Id stored = dataspace_of(dataset.get());
  const Chunking chunking(*piece.dataset);
  const Id padded = space_of({chunking.chunk.begin(), chunking.chunk.end()});
  piece.select_in(stored.get());
  Block{Sizes(piece.size.size()), piece.size}.select_in(padded.get());
  std::vector<Bytef> values(chunking.bytes);
  check(H5Dread(dataset.get(), type_of(dataset.get()).get(), padded.get(), stored.get(), H5P_DEFAULT,
                values.data()));
  return values;
}

/// What the filters of chunked_creation() would make of a chunk.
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
  Id from;
  Id to;
  on_each([&] { from = own(H5Fopen(plain.c_str(), H5F_ACC_RDONLY, scratch_access().get())); });
  on_first_rank(comm, subject, [&] {
    to = lay_out(compressed, contents, compressed_bytes(contents), chunked_creation, *comm.monitor());
    for (const NewDataset& dataset : contents.datasets) {
      if (values_in(dataset) != 1) continue;
      const std::string path = contents.path_of(dataset);
      copy_values(open_object(from.get(), path).get(), open_object(to.get(), path).get(), *comm.monitor());
    }
  });

  std::vector<OutputChunk> round;  // one for each rank
  const auto write_round = [&] {
    const auto busy = int(round.size());
    std::string ours;
    on_each([&] {
      if (comm.rank() >= busy) return;
      const OutputChunk& piece = round[comm.rank()];
      ours = encode(read_chunk(from, contents, piece), size_of(piece.dataset->type));
      comm.monitor()->beat();
    });

    std::optional<Error> error;  // the other ranks are still sending
    for (int rank = 0; rank < busy; ++rank) {
      const std::string theirs = comm.pass(ours, rank, 0);
      if (comm.rank() != 0 || error) continue;
      error = held_back([&] {
        const QuietErrors quiet;
        const OutputChunk& piece = round[rank];
        check(H5Dwrite_chunk(open_object(to.get(), contents.path_of(*piece.dataset)).get(), H5P_DEFAULT, 0,
                             piece.start.data(), theirs.size(), theirs.data()));
      });
    }
    on_first_rank(comm, subject, [&] {
      if (error) throw Error(*error);
    });
    round.clear();
  };
  for (const NewDataset& dataset : contents.datasets) {
    if (!is_chunked(dataset)) continue;
    const Extents& extents = dataset.folding.extents;
    for_each_block({extents.begin(), extents.end()}, Chunking(dataset).chunk, 0, [&](const Block& chunk) {
      round.push_back({chunk, &dataset});
      if (std::ssize(round) == comm.size()) write_round();
    });
  }
  write_round();
  from = {};  // on a network file system, before rank 0 may remove it
  on_first_rank(comm, subject, [&] { close_file(std::move(to)); });
}

}  // namespace gridgemm::detail::io
