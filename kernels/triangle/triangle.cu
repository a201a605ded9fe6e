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
constexpr int copied_side = sizeof(E) > 8 ? lanes : 2 * lanes;

/// A square tile passes through shared memory, so that reads and writes are coalesced in either order. Most
/// tiles lie on one side of the diagonal, and need no arithmetic for each element.
template <class E>
__global__ __launch_bounds__(lanes* warps) void copy_within_mask(const __grid_constant__ MaskedCopy work,
                                                                 Tiling tiling) {
  constexpr int side = copied_side<E>;
  constexpr int lines = lanes * warps / side;
  __shared__ E tile[side][side + 1];
  const int along = threadIdx.x % side;
  const int first = threadIdx.x / side;
  const bool turns = work.from.order == Order::row_major;
  tiling.for_each([&](Index row, Index col) {
    const auto height = int(min(Index{side}, work.rows.count - row));
    const auto width = int(min(Index{side}, work.cols.count - col));
    const Index corners[] = {work.depth(row, col + width - 1), work.depth(row + height - 1, col)};
    const bool outside = max(corners[0], corners[1]) < 0;
    if (outside && !work.zeros_outside) return;
    if (height == side && width == side && (outside || min(corners[0], corners[1]) > 0) &&
        work.from.plain() && work.to.plain()) {
      const E* source = elements<E>(work.from) + work.from.offset(row, col) + along;
      E* target = elements<E>(work.to) + work.to.offset(row, col) + along;
      E values[side / lines] = {};
#pragma unroll
      for (int i = 0; i < side / lines; ++i) {
        if (!outside)
          values[i] = source[(first + i * lines) * work.from.ld].conjugated_if(work.from.conjugate);
      }
      if (turns) {
#pragma unroll
        for (int i = 0; i < side / lines; ++i) tile[first + i * lines][along] = values[i];
        __syncthreads();
      }
#pragma unroll
      for (int i = 0; i < side / lines; ++i)
        target[(first + i * lines) * work.to.ld] = turns ? tile[along][first + i * lines] : values[i];
    } else {
      for (int line = first; line < side; line += lines) {
        const int i = turns ? line : along;
        const int j = turns ? along : line;
        if (i < height && j < width) tile[i][j] = work.read<E>(row + i, col + j);
      }
      __syncthreads();
      for (int j = first; j < width && along < height; j += lines)
        work.write(row + along, col + j, tile[along][j]);
    }
    __syncthreads();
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
  with_element(work.to.type, [&]<class E>(E) {
    const Tiling tiling(work.rows.count, work.cols.count, copied_side<E>, copied_side<E>);
    copy_within_mask<E><<<tiling.blocks(), lanes * warps, 0, stream>>>(work, tiling);
  });
}

void substitute(cudaStream_t stream, const Substitution& work) {
  const Tiling tiling(1, work.x.cols.count, 1, tile_columns);
  with_element(work.x.type, [&]<class E>(E) {
    substitute_in_tiles<E><<<tiling.blocks(), lanes * warps, 0, stream>>>(work, tiling);
  });
}

}  // namespace gridgemm::detail::kernels
