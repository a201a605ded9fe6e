#include "kernels/launch.hpp"
#include "kernels/random/random.hpp"
#include "kernels/tiles.cuh"

namespace gridgemm::detail::kernels {
namespace {

template <class E>
__global__ void fill(View to, Runs rows, Runs cols, bool transposed, Draw draw, Tiling tiling) {
  tiling.for_each([&](Index row, Index col) {
    const Index i = row + threadIdx.x;
    const Index j = col + threadIdx.y;
    if (i >= rows.count || j >= cols.count) return;
    elements<E>(to)[to.offset(i, j)] =
        transposed ? random_element<E>(draw, cols[j], rows[i]) : random_element<E>(draw, rows[i], cols[j]);
  });
}

}  // namespace

void fill_random(cudaStream_t stream, const View& to, const Runs& rows, const Runs& cols, bool transposed,
                 Draw draw) {
  const dim3 threads(32, 8);
  const Tiling tiling(rows.count, cols.count, threads.x, threads.y);
  with_element(to.type, [&]<class E>(E) {
    fill<E><<<tiling.blocks(), threads, 0, stream>>>(to, rows, cols, transposed, draw, tiling);
  });
}

}  // namespace gridgemm::detail::kernels
