#include "kernels/launch.hpp"
#include "kernels/tiles.cuh"
#include "kernels/triangle/masked_copy.hpp"
#include "kernels/triangle/substitution.hpp"

namespace gridgemm::detail::kernels {
namespace {

constexpr int lanes = 32;
constexpr int warps = 8;
constexpr int tile_columns = 64;

template <class E>
__global__ void copy_within_mask(MaskedCopy work, Tiling tiling) {
  tiling.for_each([&](Index row, Index col) {
    const Index j = col + threadIdx.y;
    const Index end = min(row + tiling.height, work.rows.count);
#pragma unroll 4
    for (Index i = row + threadIdx.x; i < end && j < work.cols.count; i += lanes) work.copy<E>(i, j);
  });
}

/// All warps move the tile, and a thread for each of its columns works on it.
template <class E>
__global__ void substitute_in_tiles(Substitution work, Tiling tiling) {
  constexpr int side = Substitution::largest_side;
  constexpr int stride = tile_columns + 1;
  __shared__ E t[Substitution::packed_size];
  __shared__ E tile[side * stride];
  const bool by_columns = work.x.order == Order::column_major;
  for (int at = threadIdx.x; at < side * side; at += lanes * warps) {
    const int i = at % side;
    const int j = at / side;
    if (j <= i && i < work.side()) t[Substitution::packed(i, j)] = work.entry_of_t<E>(i, j);
  }
  tiling.for_each([&](Index /*row*/, Index col) {
    const Index columns = min(Index{tile_columns}, work.x.cols.count - col);
    const auto move = [&](bool in) {
#pragma unroll
      for (int first = 0; first < side * tile_columns; first += lanes * warps) {
        const int at = first + threadIdx.x;
        const int i = by_columns ? at % side : at / tile_columns;
        const int c = by_columns ? at / side : at % tile_columns;
        if (i >= work.side() || c >= columns) continue;
        E& far = work.entry_of_x<E>(i, col + c);
        in ? tile[i * stride + c] = far : far = tile[i * stride + c];
      }
      __syncthreads();
    };
    move(true);
    if (threadIdx.x < columns) work.run<E, 1>(t, tile + threadIdx.x, stride);
    __syncthreads();
    move(false);
  });
}

}  // namespace

void copy_triangle(cudaStream_t stream, const MaskedCopy& work) {
  const Tiling tiling(work.rows.count, work.cols.count, 8 * lanes, warps);
  with_element(work.to.type, [&]<class E>(E) {
    copy_within_mask<E><<<tiling.blocks(), dim3(lanes, warps), 0, stream>>>(work, tiling);
  });
}

void substitute(cudaStream_t stream, const Substitution& work) {
  const Tiling tiling(1, work.x.cols.count, 1, tile_columns);
  with_element(work.x.type, [&]<class E>(E) {
    substitute_in_tiles<E><<<tiling.blocks(), lanes * warps, 0, stream>>>(work, tiling);
  });
}

}  // namespace gridgemm::detail::kernels
