#pragma once

#include "core/runs.hpp"
#include "io/dataset/boxes.hpp"
#include "io/dataset/folding.hpp"
#include "io/hdf5/hdf5.hpp"

namespace gridgemm::detail::io {

/// Matching dataspaces for some of a dataset's elements and for a dense row-major array of them.
struct Selection {
  Id file;
  Id memory;
};

/// Consecutive indices along each axis of a dataspace.
struct Block {
  std::vector<hsize_t> start;
  std::vector<hsize_t> size;

  [[nodiscard]] Index elements() const;
  [[nodiscard]] bool overlaps(const Block& other) const;

  /// Selects it in `space`, in place of what was selected.
  void select_in(hid_t space) const;

  /// A dataspace of its own shape.
  [[nodiscard]] Id array() const;
};

Id space_of(const Extents& extents);

/// The number of elements that a dataspace selects.
Index selected(hid_t space);

/// The smallest block around them. There must be some.
Block bounds_of(hid_t space);

/// Cuts a dataset that is not empty into blocks of whole chunks, of up to `elements` or else one chunk.
/// Without a `chunk` it cuts anywhere. Further axes than three stay whole.
void for_each_block(const std::vector<hsize_t>& extents, const std::vector<hsize_t>& chunk, Index elements,
                    const std::function<void(const Block&)>& visit);

/// Whether select() takes any rows at once, as they run through one axis at most.
bool is_flat(const Folding& folding);

/// Of lengths along the dataset's axes, those along its pages, their rows and the columns.
Sides in_pages(const Folding& folding, const Extents& lengths);

/// Whether the rows are consecutive, or the same consecutive rows of consecutive pages.
bool is_box(const Folding& folding, const Runs& rows);

/// As many of the first rows as select() takes at once: the same rows of some pages, or rows of one page.
Runs first_part(const Folding& folding, const Runs& rows);

/// A union of nine regular hyperslabs at most, however many runs there are. With no rows or no columns it
/// selects nothing in both spaces, which is how a rank with no share joins a collective call.
Selection select(const Folding& folding, const Runs& rows, const Runs& cols);

}  // namespace gridgemm::detail::io
