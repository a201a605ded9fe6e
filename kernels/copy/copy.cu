#include "kernels/launch.hpp"
#include "kernels/tiles.cuh"

namespace gridgemm::detail::kernels {
namespace {

constexpr int lanes = 32;
constexpr int warps = 8;

template <class E>
__global__ void copy_same_order(View from, View to, Wide beta, Tiling tiling) {
  tiling.for_each([&](Index row, Index col) {
    const Index j = col + threadIdx.y;
    if (j >= to.cols.count) return;
    const E* source = elements<E>(from) + from.col(j) * from.ld;
    E* target = elements<E>(to) + to.col(j) * to.ld;
    const Index end = min(row + tiling.height, to.rows.count);
#pragma unroll 4
    for (Index i = row + threadIdx.x; i < end; i += lanes) {
      update(target[to.row(i)], from.data ? source[from.row(i)].conjugated_if(from.conjugate) : E{}, beta);
    }
  });
}

/// Goes through shared memory, so that both the reads and the writes are coalesced.
template <class E>
__global__ void copy_transposing(View from, View to, Wide beta, Tiling tiling) {
  __shared__ E tile[lanes][lanes + 1];
  tiling.for_each([&](Index row, Index col) {
#pragma unroll
    for (int line = 0; line < lanes; line += warps) {
      const Index i = row + line + threadIdx.y;
      const Index j = col + threadIdx.x;
      if (i < to.rows.count && j < to.cols.count) {
        tile[line + threadIdx.y][threadIdx.x] = elements<E>(from)[from.row(i) * from.ld + from.col(j)];
      }
    }
    __syncthreads();
#pragma unroll
    for (int line = 0; line < lanes; line += warps) {
      const Index i = row + threadIdx.x;
      const Index j = col + line + threadIdx.y;
      if (i < to.rows.count && j < to.cols.count) {
        const E value = tile[threadIdx.x][line + threadIdx.y].conjugated_if(from.conjugate);
        update(elements<E>(to)[to.row(i) + to.col(j) * to.ld], value, beta);
      }
    }
    __syncthreads();
  });
}

template <class T>
__global__ void add_elements(const T* from, T* to, Index count) {
  const Index threads = Index{gridDim.x} * blockDim.x;
  for (Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += threads) to[i] += from[i];
}

}  // namespace

int lowest_capability() { return std::min({__CUDA_ARCH_LIST__}) / 10; }

void copy(cudaStream_t stream, const View& from, const View& to, const Wide& beta) {
  const dim3 threads(lanes, warps);
  with_element(to.type, [&]<class E>(E) {
    if (from.order == to.order) {
      const Tiling tiling(to.rows.count, to.cols.count, 8 * lanes, warps);
      copy_same_order<E><<<tiling.blocks(), threads, 0, stream>>>(from, to, beta, tiling);
    } else {
      const Tiling tiling(to.rows.count, to.cols.count, lanes, lanes);
      copy_transposing<E><<<tiling.blocks(), threads, 0, stream>>>(from, to, beta, tiling);
    }
  });
}

template <class T>
void add(cudaStream_t stream, const T* from, T* to, Index count) {
  constexpr int threads = lanes * warps;
  const auto blocks = unsigned(std::min<Index>(ceil_div(count, 4 * threads), 1 << 20));
  add_elements<<<blocks, threads, 0, stream>>>(from, to, count);
}
template void add(cudaStream_t, const float*, float*, Index);
template void add(cudaStream_t, const double*, double*, Index);
template void add(cudaStream_t, const std::uint64_t*, std::uint64_t*, Index);

}  // namespace gridgemm::detail::kernels
