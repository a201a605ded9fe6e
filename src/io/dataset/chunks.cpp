#include "io/dataset/chunks.hpp"

#include <algorithm>

namespace gridgemm::detail::io {
namespace {

/// With a row of chunks, reading down the matrix decodes each chunk once. A stack wants those of a page.
Index chunks_wanted(const Description& matrix) {
  const auto& [extents, chunk] = std::tie(matrix.extents, matrix.chunk);
  return ceil_div(extents.back(), chunk.back()) * (chunk.size() == 3 ? ceil_div(extents[1], chunk[1]) : 1);
}

Index chunks_that_fit(const Description& matrix, Index cache_bytes) {
  constexpr Index most_chunks = 16384;
  constexpr Index entry_bytes = 512;  // HDF5's record of a cached chunk
  return std::min(cache_bytes / (chunk_bytes(matrix) + entry_bytes), most_chunks);
}

/// Whether the next reads, further down, will find most of what this one leaves in the cache useful.
bool spans_its_chunks(const Description& matrix, const Block& wanted) {
  const auto spans = [&](std::size_t axis) {
    return 2 * Index(wanted.size[axis]) >= std::min(matrix.chunk[axis], matrix.extents[axis]);
  };
  const std::size_t axes = matrix.chunk.size();
  return axes == 1 || (spans(axes - 1) && (axes == 2 || wanted.size[0] == 1 || spans(1)));
}

/// A selected block, seen as a Box. Axes of length 1 are left out, so that the file's block and the array's
/// match whatever their ranks. Only three are cut: any after those go whole with each element.
class Squeezed {
 public:
  explicit Squeezed(hid_t space) : space_(space), block_(bounds_of(space)) {
    for (std::size_t axis = 0; axis < block_.size.size(); ++axis) {
      if (block_.size[axis] == 1) continue;
      axes_.push_back(axis);
      lengths_.push_back(block_.size[axis]);
    }
  }

  [[nodiscard]] const Block& block() const { return block_; }

  /// Whether both selections are whole blocks of one shape.
  [[nodiscard]] bool matches(const Squeezed& other) const {
    return !axes_.empty() && lengths_ == other.lengths_ && selected(space_) == block_.elements();
  }

  /// Cuts only the axes before that one; and of `other`, as many.
  void cut_before(std::size_t axis, Squeezed& other) {
    axes_.resize(std::min<std::size_t>(std::ranges::lower_bound(axes_, axis) - axes_.begin(), 3));
    other.axes_.resize(axes_.size());
  }

  /// Of values for each axis, those along the Box's sides.
  [[nodiscard]] Sides sides(const auto& values, Index rest) const {
    Sides found{rest, rest, rest};
    for (std::size_t i = 0; i < axes_.size(); ++i) found.at(side(i)) = Index(values[axes_[i]]);
    return found;
  }

  /// Selects `part`, which counts from the block's start, in place of the whole.
  Block select(const Box& part) const {
    Block chosen = block_;
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      chosen.start[axes_[i]] += part.start.at(side(i));
      chosen.size[axes_[i]] = part.size.at(side(i));
    }
    chosen.select_in(space_);
    return chosen;
  }

 private:
  [[nodiscard]] std::size_t side(std::size_t i) const { return 3 - axes_.size() + i; }

  hid_t space_;
  Block block_;
  std::vector<std::size_t> axes_;
  std::vector<hsize_t> lengths_;
};

/// Cuts `wanted` along the chunks' edges, into parts of that many chunks, which count from its start.
void for_each_part(const Box& wanted, const Sides& chunk, Index chunks,
                   const std::function<void(const Box&)>& visit) {
  Sides skipped{};
  Box aligned;
  for (int side = 0; side < 3; ++side) {
    skipped.at(side) = wanted.start.at(side) % chunk.at(side);
    aligned.size.at(side) = skipped.at(side) + wanted.size.at(side);
  }
  const Boxes parts(aligned, chunk, chunks * Boxes(aligned, chunk, 1)[0].elements());
  for (Index number = 0; number < parts.count(); ++number) {
    Box part = parts[number];
    for (int side = 0; side < 3; ++side) {
      const Index end = part.start.at(side) + part.size.at(side) - skipped.at(side);
      part.start.at(side) = std::max<Index>(part.start.at(side) - skipped.at(side), 0);
      part.size.at(side) = end - part.start.at(side);
    }
    visit(part);
  }
}

/// Copies all of `values` to the elements of `dense` that `space` selects.
void scatter(std::span<const std::byte> values, hid_t type, hid_t space, std::byte* dense) {
  const auto supply = [](const void** data, std::size_t* bytes, void* source) {
    const auto& all = *static_cast<std::span<const std::byte>*>(source);
    *data = all.data();
    *bytes = all.size();
    return herr_t{0};
  };
  check(H5Dscatter(supply, &values, type, space, dense));
}

}  // namespace

Index chunk_bytes(const Description& matrix) {
  Index bytes = matrix.element.bytes;
  for (const Index extent : matrix.chunk) bytes *= extent;
  return bytes;
}

bool caches_all_it_wants(const Description& matrix, Index cache_bytes) {
  return std::max<Index>(chunks_that_fit(matrix, cache_bytes), 1) >= chunks_wanted(matrix);
}

bool scatters_its_rows(const Description& matrix, Index cache_bytes) {
  if (matrix.storage != Storage::chunked) return false;
  constexpr Index narrow_bytes = 128;
  constexpr Index many_chunks = 64;
  const Index row_bytes = matrix.chunk.back() * matrix.element.bytes;
  return row_bytes <= narrow_bytes && row_bytes < chunk_bytes(matrix) &&
         chunks_wanted(matrix) >= many_chunks && !caches_all_it_wants(matrix, cache_bytes);
}

Index chunks_to_cache(const Description& matrix, Index cache_bytes, const Block& wanted) {
  const Index kept = std::min(chunks_wanted(matrix), chunks_that_fit(matrix, cache_bytes));
  if (matrix.filtered || chunk_bytes(matrix) <= KiB) return std::max<Index>(kept, 1);
  return kept == chunks_wanted(matrix) && spans_its_chunks(matrix, wanted) ? kept : 0;
}

void read_chunks(hid_t dataset, const Description& matrix, bool cached, hid_t type, const Selection& spaces,
                 std::byte* dense) {
  const auto read = [&](hid_t memory, std::byte* into) {
    check(H5Dread(dataset, type, memory, spaces.file.get(), H5P_DEFAULT, into));
  };
  Squeezed file(spaces.file.get());
  Squeezed memory(spaces.memory.get());
  if (!file.matches(memory) || !memory.matches(file)) return read(spaces.memory.get(), dense);
  file.cut_before(matrix.chunk.size(), memory);
  const Box wanted{file.sides(file.block().start, 0), file.sides(file.block().size, 1)};
  const Sides chunk = file.sides(matrix.chunk, 1);

  // With no cache, HDF5 makes a system call for each row of a chunk, unless the array is just as wide. A call
  // of HDF5 costs as much as this many of those.
  constexpr Index rows_worth_a_call = 16;
  const Index rows = std::min(wanted.size[0], chunk[0]) * std::min(wanted.size[1], chunk[1]);
  if (cached || wanted.size[2] <= chunk[2] || rows < rows_worth_a_call) {
    return for_each_part(wanted, chunk, most_chunks_per_read, [&](const Box& part) {
      file.select(part);
      memory.select(part);
      read(spaces.memory.get(), dense);
    });
  }

  constexpr Index buffer_bytes = 256 * KiB;
  const auto bytes = Index(H5Tget_size(type));
  std::vector<std::byte> buffer;
  for_each_part(wanted, chunk, 1, [&](const Box& part) {
    const Boxes slices(part, {1, 1, 1}, buffer_bytes / bytes);
    for (Index number = 0; number < slices.count(); ++number) {
      const Block slice = file.select(slices[number]);
      buffer.resize(slice.elements() * bytes);
      read(slice.array().get(), buffer.data());
      memory.select(slices[number]);
      scatter(buffer, type, spaces.memory.get(), dense);
    }
  });
}

}  // namespace gridgemm::detail::io
