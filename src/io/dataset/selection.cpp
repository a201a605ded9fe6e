#include "io/dataset/selection.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace gridgemm::detail::io {
namespace {

/// For each axis of a dataspace, of which there are three and a complex axis at most.
using Coordinates = std::array<hsize_t, 4>;

/// One dimension of a regular hyperslab.
struct Slab {
  hsize_t start;
  hsize_t stride;
  hsize_t count;
  hsize_t block;
};

/// The partial first run, the full runs and the partial last run, without those that are empty.
std::vector<Slab> slabs(const Runs& runs) {
  std::vector<Slab> parts;
  Index done = 0;
  const auto add = [&](Index count, Index block) {
    if (count * block == 0) return;
    parts.push_back({hsize_t(runs[done]), hsize_t(block + runs.gap), hsize_t(count), hsize_t(block)});
    done += count * block;
  };
  if (runs.contiguous()) {
    add(1, runs.count);
  } else {
    if (runs.first != runs.run) add(1, runs.first);
    add((runs.count - done) / runs.run, runs.run);
    add(1, runs.count - done);
  }
  return parts;
}

/// Which of a dataset's axes the pages, their rows and the columns run along. What has only one index has
/// the spare place after the last axis.
struct Axes {
  static constexpr std::size_t none = 3;
  std::size_t page = none;
  std::size_t row = none;
  std::size_t col = none;
  std::size_t count;

  explicit Axes(const Folding& folding) : count(folding.extents.size()) {
    for (std::size_t axis = folding.extents.size(); axis-- > 0;) {
      if (folding.extents[axis] == 1) continue;
      (folding.cols != 1 && col == none ? col : row == none ? row : page) = axis;
    }
  }

  /// With `rest` along the axes of extent 1, and `of_parts` along any complex axis.
  [[nodiscard]] Coordinates place(hsize_t of_pages, hsize_t of_rows, hsize_t of_cols, hsize_t rest,
                                  hsize_t of_parts) const {
    Coordinates values{rest, rest, rest};
    values.at(page) = of_pages;
    values.at(row) = of_rows;
    values.at(col) = of_cols;
    values.at(count) = of_parts;
    return values;
  }
};

Index page_rows(const Folding& folding) {
  const Axes axes(folding);
  return axes.page == Axes::none ? folding.rows : folding.extents[axes.row];
}

/// A dataspace of `extents`, and of the complex axis if the dataset has one.
Id space_like(const Folding& folding, Extents extents) {
  if (folding.complex_axis) extents.push_back(2);
  return space_of(extents);
}

bool repeats_by_page(const Runs& rows, Index height) {
  return !rows.contiguous() && rows.first == rows.run && rows.run + rows.gap == height &&
         rows.start % height + rows.run <= height && rows.count % rows.run == 0;
}

}  // namespace

Index Block::elements() const { return std::reduce(size.begin(), size.end(), Index{1}, std::multiplies{}); }

bool Block::overlaps(const Block& other) const {
  for (std::size_t axis = 0; axis < size.size(); ++axis) {
    if (start[axis] >= other.start[axis] + other.size[axis] || other.start[axis] >= start[axis] + size[axis])
      return false;
  }
  return true;
}

void Block::select_in(hid_t space) const {
  if (!size.empty())
    check(H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, size.data(), nullptr));
}

Id Block::array() const { return space_of({size.begin(), size.end()}); }

Index selected(hid_t space) { return check(H5Sget_select_npoints(space)); }

Block bounds_of(hid_t space) {
  const std::size_t axes = check(H5Sget_simple_extent_ndims(space));
  Block block{std::vector<hsize_t>(axes), std::vector<hsize_t>(axes)};
  if (axes > 0) check(H5Sget_select_bounds(space, block.start.data(), block.size.data()));
  for (std::size_t axis = 0; axis < axes; ++axis) block.size[axis] += 1 - block.start[axis];
  return block;
}

Id space_of(const Extents& extents) {
  const std::vector<hsize_t> sizes(extents.begin(), extents.end());
  if (sizes.empty()) return own(H5Screate(H5S_SCALAR));
  return own(H5Screate_simple(int(sizes.size()), sizes.data(), nullptr));
}

void for_each_block(const std::vector<hsize_t>& extents, const std::vector<hsize_t>& chunk, Index elements,
                    const std::function<void(const Block&)>& visit) {
  const std::size_t axes = std::min<std::size_t>(extents.size(), 3);
  for (std::size_t axis = axes; axis < extents.size(); ++axis) elements /= Index(extents[axis]);
  Box whole{.size = {1, 1, 1}};
  Sides grain{1, 1, 1};
  std::copy_n(extents.begin(), axes, whole.size.begin());
  if (!chunk.empty()) std::copy_n(chunk.begin(), axes, grain.begin());

  const Boxes boxes(whole, grain, elements);
  Block block{std::vector<hsize_t>(extents.size()), extents};
  for (Index number = 0; number < boxes.count(); ++number) {
    const Box box = boxes[number];
    std::copy_n(box.start.begin(), axes, block.start.begin());
    std::copy_n(box.size.begin(), axes, block.size.begin());
    visit(block);
  }
}

bool is_flat(const Folding& folding) { return Axes(folding).page == Axes::none; }

Sides in_pages(const Folding& folding, const Extents& lengths) {
  const Axes axes(folding);
  const auto along = [&](std::size_t axis) { return axis == Axes::none ? 1 : lengths[axis]; };
  return {along(axes.page), along(axes.row), along(axes.col)};
}

bool is_box(const Folding& folding, const Runs& rows) {
  return rows.contiguous() || repeats_by_page(rows, page_rows(folding));
}

Runs first_part(const Folding& folding, const Runs& rows) {
  const Index height = page_rows(folding);
  if (repeats_by_page(rows, height)) return rows;
  const Index pages = rows.start % height == 0 ? rows.run_from(0) / height : 0;
  return rows.slice(0, pages > 0 ? pages * height : rows.count_below((rows.start / height + 1) * height));
}

Selection select(const Folding& folding, const Runs& rows, const Runs& cols) {
  if (rows.count == 0 || cols.count == 0) {
    Selection spaces{space_like(folding, folding.extents), space_like(folding, folding.extents)};
    check(H5Sselect_none(spaces.file.get()));
    check(H5Sselect_none(spaces.memory.get()));
    return spaces;
  }
  const Axes axes(folding);
  const Index height = page_rows(folding);
  const Index first_page = rows.start / height;
  const Runs in_page = rows.within(0, (first_page + 1) * height).shifted(-first_page * height);
  const Index pages = rows.count / in_page.count;

  // HDF5 maps chunks quickly only if the array has the selection's shape.
  const Coordinates shape = axes.place(pages, in_page.count, cols.count, 1, 2);
  Selection spaces{space_like(folding, folding.extents),
                   space_like(folding, {shape.begin(), shape.begin() + std::ssize(folding.extents)})};
  if (folding.extents.empty()) return spaces;
  H5S_seloper_t operation = H5S_SELECT_SET;
  for (const Slab& down : slabs(in_page)) {
    for (const Slab& across : slabs(cols)) {
      check(H5Sselect_hyperslab(spaces.file.get(), std::exchange(operation, H5S_SELECT_OR),
                                axes.place(first_page, down.start, across.start, 0, 0).data(),
                                axes.place(pages, down.stride, across.stride, 1, 2).data(),
                                axes.place(1, down.count, across.count, 1, 1).data(),
                                axes.place(pages, down.block, across.block, 1, 2).data()));
    }
  }
  return spaces;
}

}  // namespace gridgemm::detail::io
