#include "routines/ozaki/moduli_blocks.hpp"

#include <bit>
#include <span>

namespace gridgemm::detail {
namespace {

Index block_side(Index extent) {
  return Index(std::bit_ceil(std::uint64_t(std::max<Index>(ceil_div(extent, ModuliBlocks::most), 32))));
}

/// The marked stretches of a row of blocks. It marks short gaps too, as they cost less than another window.
std::vector<Runs> close_gaps(std::span<std::uint8_t> row) {
  const Index longest_gap = std::ssize(row) / 8;
  std::vector<Runs> stretches;
  for (Index col = 0; col < std::ssize(row); ++col) {
    if (row[col] == 0) continue;
    if (stretches.empty() || col - stretches.back().start - stretches.back().count > longest_gap)
      stretches.push_back(Runs::range(col, 0));
    stretches.back() = Runs::range(stretches.back().start, col + 1 - stretches.back().start);
  }
  for (const Runs& stretch : stretches) std::ranges::fill(row.subspan(stretch.start, stretch.count), 1);
  return stretches;
}

Runs reaching(const Runs& range, Index index) {
  const Index start = range.count == 0 ? index : std::min(range.start, index);
  return Runs::range(start, std::max(range.start + range.count, index + 1) - start);
}

}  // namespace

ModuliBlocks::ModuliBlocks(const Shape& product)
    : shape(product),
      height(block_side(shape.m)),
      width(block_side(shape.n)),
      down(ceil_div(shape.m, height)),
      across(ceil_div(shape.n, width)) {}

Share ModuliBlocks::entries(const Runs& block_rows, const Runs& block_cols) const {
  return {Runs::range(0, shape.m).slice(block_rows.start * height, block_rows.count * height),
          Runs::range(0, shape.n).slice(block_cols.start * width, block_cols.count * width)};
}

double Division::fallback_entries() const {
  double entries = 0;
  for (const Share& part : fallback) entries += double(part.elements());
  return entries;
}

Division divide(const ModuliBlocks& blocks, std::vector<std::uint8_t> unserved) {
  std::vector<Share> windows;  // in blocks
  std::vector<std::size_t> open;
  Share served;
  for (Index row = 0; row < blocks.down; ++row) {
    const auto marks = std::span(unserved).subspan(row * blocks.across, blocks.across);
    std::vector<std::size_t> still_open;
    for (const Runs& cols : close_gaps(marks)) {
      const auto above = std::ranges::find(open, cols, [&](std::size_t at) { return windows[at].cols; });
      still_open.push_back(above == open.end() ? windows.size() : *above);
      if (above == open.end()) windows.push_back({{}, cols});
      windows[still_open.back()].rows = reaching(windows[still_open.back()].rows, row);
    }
    open = std::move(still_open);
    for (Index col = 0; col < blocks.across; ++col) {
      if (marks[col] == 0) served = {reaching(served.rows, row), reaching(served.cols, col)};
    }
  }
  for (Share& window : windows) window = blocks.entries(window.rows, window.cols);
  return {blocks.entries(served.rows, served.cols), std::move(windows), std::move(unserved)};
}

}  // namespace gridgemm::detail
