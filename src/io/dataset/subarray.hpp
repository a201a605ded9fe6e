#pragma once

#include <functional>
#include <memory>

#include "core/store.hpp"
#include "io/dataset/boxes.hpp"
#include "io/dataset/slice.hpp"

namespace gridgemm::detail::io {

/// A slice of a stored array, or all of it, read as a matrix of its own in the stored type. It reads only
/// what the slice takes. Nothing here is collective unless a read's `access` is.
class Subarray {
 public:
  /// As Store::read. The stored array is folded by Folding::of(), or like the subarray if that is_whole().
  using Source = std::function<void(const Runs& rows, const Runs& cols, std::byte* dense, Access access)>;

  /// `ranges` and any `chunk` have an entry for each of the stored `extents`.
  Subarray(const Extents& extents, const Extents& chunk, Index element_bytes,
           const std::vector<Range>& ranges);

  /// Axis i becomes what was axis order[i], as in numpy.transpose.
  void transpose(const std::vector<int>& order);

  /// Whether it is the stored array as it is.
  [[nodiscard]] bool is_whole() const { return whole_; }

  /// The same for all spellings of one slice, and empty for the whole array.
  [[nodiscard]] const std::string& identity() const { return identity_; }

  [[nodiscard]] const Folding& folding() const { return folding_; }
  void fold(Index rows, Index cols);

  /// Along its pages, their rows and its columns: how many indices share a stored chunk, and how many fewer
  /// the first chunk has. These are exact if each step divides the chunk's side.
  [[nodiscard]] Sides grain() const;
  [[nodiscard]] Sides skipped() const;

  void read_from(Source source) { source_ = std::move(source); }
  void read(const Runs& rows, const Runs& cols, std::byte* dense, Access access) const;

  /// While `reader` lives, read() gets the values from it.
  using Reader = std::function<void(const Runs& rows, const Runs& cols, std::byte* dense)>;
  void read_through(std::weak_ptr<Reader> reader) { reader_ = std::move(reader); }
  [[nodiscard]] bool has_reader() const { return !reader_.expired(); }

 private:
  /// Increasing indices along a stored axis, and where they go in the caller's array, in elements.
  struct Segment {
    Runs indices;
    Index offset = 0;
    Index stride = 0;
  };

  /// value(stored axis) for the pages, their rows and the columns; `absent` for any that has one index.
  [[nodiscard]] Sides by_side(const std::function<Index(int)>& value, Index absent) const;

  [[nodiscard]] bool is_rectangle() const;
  [[nodiscard]] std::vector<Segment> segments(int axis, const Runs& positions, Index stride) const;
  void read_block(const std::array<Segment, 3>& block, std::byte* dense) const;
  void read_stored(const Runs& pages, const Runs& rows, const Runs& cols, std::byte* dense) const;

  // The stored array is given three axes, of which the first may be spare.
  Sides stored_{1, 1, 1};
  Sides chunk_{1, 1, 1};
  std::array<Range, 3> ranges_{{{0, 1}, {0, 1}, {0, 1}}};
  std::vector<int> axes_;  ///< the stored axis for each of ours

  Index element_bytes_;
  bool whole_;
  bool chunk_by_chunk_ = false;
  std::string identity_;
  Folding folding_;
  Source source_;
  std::weak_ptr<Reader> reader_;
};

}  // namespace gridgemm::detail::io
