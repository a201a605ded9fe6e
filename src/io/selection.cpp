#include "io/selection.hpp"

#include <array>

namespace gridgemm::detail::io {
namespace {

using Pair = std::array<hsize_t, 2>;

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

}  // namespace

Id matrix_space(Index rows, Index cols) {
  return own(H5Screate_simple(2, Pair{hsize_t(rows), hsize_t(cols)}.data(), nullptr), "H5Screate_simple");
}

Selection select(hid_t dataset, const Runs& rows, const Runs& cols) {
  Selection spaces{own(H5Dget_space(dataset), "H5Dget_space"),
                   matrix_space(std::max<Index>(rows.count, 1), std::max<Index>(cols.count, 1))};
  if (rows.count == 0 || cols.count == 0) {
    check(H5Sselect_none(spaces.file.get()), "H5Sselect_none");
    check(H5Sselect_none(spaces.memory.get()), "H5Sselect_none");
    return spaces;
  }
  H5S_seloper_t operation = H5S_SELECT_SET;
  for (const Slab& down : slabs(rows)) {
    for (const Slab& across : slabs(cols)) {
      check(
          H5Sselect_hyperslab(spaces.file.get(), std::exchange(operation, H5S_SELECT_OR),
                              Pair{down.start, across.start}.data(), Pair{down.stride, across.stride}.data(),
                              Pair{down.count, across.count}.data(), Pair{down.block, across.block}.data()),
          "H5Sselect_hyperslab");
    }
  }
  return spaces;
}

}  // namespace gridgemm::detail::io
