#include "layout/axis.hpp"

namespace gridgemm::detail {

Axis Axis::cyclic(Index extent, Index tile, int procs) {
  tile = std::max<Index>(procs == 1 ? extent : std::min(tile, extent), 1);
  return {extent, tile, tile, procs, 0};
}

Runs Axis::owned(int proc) const {
  if (procs == 1) return Runs::range(0, extent);
  const Index turn = (proc - source + procs) % procs;
  const Index start = turn == 0 ? 0 : first + (turn - 1) * tile;
  return Runs{start, extent, turn == 0 ? first : tile, tile, (procs - 1) * tile}.within(0, extent);
}

// Owners after the second have no more tiles than it has, and none larger.
Index Axis::most() const { return std::max(owned(source).count, owned((source + 1) % procs).count); }

Axis Axis::sub(Index start, Index count) const {
  return {count, tile, first + tile_of(start) * tile - start, procs, owner(start)};
}

}  // namespace gridgemm::detail
