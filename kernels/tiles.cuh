#pragma once

#include <algorithm>

#include "kernels/element.hpp"

namespace gridgemm::detail::kernels {

/// Covers a matrix with tiles, which thread blocks take in turn, down each column of tiles first.
struct Tiling {
  Index height;
  Index width;
  Index down;
  Index count;

  Tiling(Index rows, Index cols, Index tile_height, Index tile_width)
      : height(tile_height),
        width(tile_width),
        down(ceil_div(rows, height)),
        count(down * ceil_div(cols, width)) {}

  [[nodiscard]] unsigned blocks() const { return unsigned(std::min<Index>(count, Index{1} << 30)); }

  /// Calls work(row, col) with the corner of each of this block's tiles.
  template <class Work>
  __device__ void for_each(Work work) const {
    for (Index tile = blockIdx.x; tile < count; tile += gridDim.x)
      work(tile % down * height, tile / down * width);
  }
};

}  // namespace gridgemm::detail::kernels
