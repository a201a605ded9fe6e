#include <cuda_pipeline_primitives.h>

#include "kernels/batch/launch.hpp"

// A block keeps 64 whole rows of A in shared memory, and its warps take units of B in turn: up to 32 columns
// of one page, with only the k that the page keeps. A unit's 64 x 32 results never leave the registers.

namespace gridgemm::detail::kernels {
namespace {

constexpr int warps = fused_threads / 32;
constexpr int height = 64;
constexpr int pitch = height + 4;  // so that four neighbouring k lie in different banks
constexpr unsigned whole_warp = ~0U;

/// Lines of `pitch`: one for each k, one of zeros, one for C, and one for each warp's probed rows.
constexpr Index shared_bytes_for(Index k) { return (k + 2 + warps) * pitch * Index(sizeof(double)); }

/// A unit in the workspace. A step is four k, and there is room for one past the last.
struct Unit {
  __device__ Unit(const FusedSquares& work, Index number) {
    const Index per_page = ceil_div(work.b.cols, fused_width);
    const Index depth = round_up(work.a.cols, 4) + 4;
    page = number / per_page;
    first = number % per_page * fused_width;
    fragments = reinterpret_cast<double*>(work.workspace) + number * depth * (fused_width + 1);
    lines = reinterpret_cast<int*>(fragments + depth * fused_width);
    steps = lines + depth;
  }

  Index page;
  Index first;        ///< column
  double* fragments;  ///< of alpha * weight * B, by step, lane and eighth column
  int* lines;         ///< where each k is in shared memory
  int* steps;
};

__device__ double entry(const Pages& pages, Index page, Index i, Index j) {
  return reinterpret_cast<const double*>(pages.data)[pages.offset(page, i, j)];
}

/// A block lays out a unit.
__global__ void compact(const __grid_constant__ FusedSquares work) {
  const Unit unit(work, blockIdx.x);
  const int k = int(work.a.cols);
  __shared__ int kept;
  if (threadIdx.x < 32) {
    int count = 0;
    for (int l = threadIdx.x; l < round_up(k, 32); l += 32) {
      const bool keeps = l < k && entry(work.weights, unit.page, 0, l) != 0;
      const unsigned votes = __ballot_sync(whole_warp, keeps);
      if (keeps) unit.lines[count + __popc(votes & ((1U << threadIdx.x) - 1))] = l * pitch;
      count += __popc(votes);
    }
    if (count + threadIdx.x < round_up(count, 4) + 4) unit.lines[count + threadIdx.x] = k * pitch;
    if (threadIdx.x == 0) *unit.steps = int(ceil_div(kept = count, 4));
    const Index j = unit.first + threadIdx.x;
    const Index column = unit.page * work.b.cols + j;
    if (j < work.b.cols) work.probe[column] = probe_entry(column);
  }
  __syncthreads();
  for (int at = threadIdx.x; at < (round_up(kept, 4) + 4) * fused_width; at += blockDim.x) {
    const int lane = at / 4 % 32;
    const int l = unit.lines[at / 128 * 4 + lane % 4] / pitch;
    const Index j = unit.first + at % 4 * 8 + lane / 4;
    const bool real = l < k && j < work.b.cols;
    unit.fragments[at] =
        real ? work.alpha * (entry(work.weights, unit.page, 0, l) * entry(work.b, unit.page, l, j)) : 0;
  }
}

/// 16 x 8 += 16 x 4 times 4 x 8. Lane 4 g + t has A(g, t), A(g + 8, t) and B(t, g), and columns 2 t and 2 t +
/// 1 of those two rows.
__device__ void multiply_add(double (&c)[4], double2 a, double b) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
      : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
      : "d"(a.x), "d"(a.y), "d"(b));
#elif __CUDA_ARCH__ >= 800
  for (int half = 0; half < 2; ++half) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(c[2 * half]), "+d"(c[2 * half + 1])
        : "d"(half == 0 ? a.x : a.y), "d"(b));
  }
#else
  __trap();
#endif
}

/// A lane's rows are the pairs from 16 y + 2 g on, for four y, and its columns those from 8 x + 2 t on.
__device__ void run_unit(const FusedSquares& work, const Unit& unit, const double* tile, bool first_tile,
                         double2 (&probed)[4], double& energy) {
  const int lane = threadIdx.x % 32;
  const double2* rows = reinterpret_cast<const double2*>(tile) + lane / 4;
  double sums[4][4][4];
#pragma unroll
  for (int y = 0; y < 4; ++y) {
    const double2 c = rows[(work.a.cols + 1) * pitch / 2 + 8 * y];
#pragma unroll
    for (auto& sum : sums[y]) sum[0] = sum[1] = c.x, sum[2] = sum[3] = c.y;
  }

  const double2* fragments = reinterpret_cast<const double2*>(unit.fragments) + 2 * lane;
  const int* lines = unit.lines + lane % 4;
  double2 next[2] = {fragments[0], fragments[1]};
  int next_line = *lines;
  for (int steps = *unit.steps; steps > 0; --steps) {
    const double b[4] = {next[0].x, next[0].y, next[1].x, next[1].y};
    const double2* a = rows + next_line / 2;
    fragments += 64;
    next[0] = fragments[0];
    next[1] = fragments[1];
    next_line = *(lines += 4);
#pragma unroll
    for (int y = 0; y < 4; ++y) {
      const double2 pair = a[8 * y];
#pragma unroll
      for (int x = 0; x < 4; ++x) multiply_add(sums[y][x], pair, b[x]);
    }
  }

#pragma unroll
  for (int at = 0; at < 8; ++at) {
    const Index j = unit.first + at / 2 * 8 + lane % 4 * 2 + at % 2;
    const Index column = unit.page * work.b.cols + j;
    const double weight = j < work.b.cols ? __ldg(work.probe + column) : 0;
    double squares = 0;
#pragma unroll
    for (int y = 0; y < 4; ++y) {
      const double upper = sums[y][at / 2][at % 2];
      const double lower = sums[y][at / 2][at % 2 + 2];
      squares = fma(lower, lower, fma(upper, upper, squares));
      const double2 terms{upper * weight, lower * weight};
      probed[y] = {probed[y].x + terms.x, probed[y].y + terms.y};
      energy += fma(terms.y, terms.y, terms.x * terms.x);
    }
    for (int apart = 4; apart < 32; apart *= 2) squares += __shfl_xor_sync(whole_warp, squares, apart);
    if (lane >= 4 || j >= work.b.cols) continue;
    // Only this thread adds here, so the order is fixed. An atomic is not waited for.
    double* total = work.totals + blockIdx.x * work.pages * work.b.cols + column;
    first_tile ? void(*total = squares) : void(atomicAdd(total, squares));
  }
}

__global__ __launch_bounds__(32 * warps, 1) void sum_squares(const __grid_constant__ FusedSquares work,
                                                             Index units) {
  extern __shared__ double2 memory[];
  double* tile = reinterpret_cast<double*>(memory);
  const int k = int(work.a.cols);
  double* by_warp = tile + (k + 2) * pitch;
  const int warp = threadIdx.x / 32;
  const int row = threadIdx.x / 4;
  double energy = 0;
  for (Index first = Index{blockIdx.x} * height; first < work.a.rows; first += Index{gridDim.x} * height) {
    const bool real = first + row < work.a.rows;
    const double* source =
        reinterpret_cast<const double*>(work.a.data) + (real ? work.a.offset(0, first + row, 0) : 0);
    for (int l = threadIdx.x % 4; l < k; l += 4) {
      if (real) __pipeline_memcpy_async(tile + l * pitch + row, source + l * work.a.col_step, sizeof(double));
      if (!real) tile[l * pitch + row] = 0;
    }
    __pipeline_commit();
    if (threadIdx.x % 4 == 0) {
      tile[k * pitch + row] = 0;
      tile[(k + 1) * pitch + row] =
          real && work.c.data != nullptr ? work.beta * entry(work.c, 0, first + row, 0) : 0;
    }
    __pipeline_wait_prior(0);
    __syncthreads();

    double2 probed[4] = {};
    for (Index number = warp; number < units; number += warps)
      run_unit(work, Unit(work, number), tile, first < Index{gridDim.x} * height, probed, energy);
#pragma unroll
    for (int y = 0; y < 4; ++y) {
      for (int apart = 1; apart < 4; apart *= 2) {
        probed[y].x += __shfl_xor_sync(whole_warp, probed[y].x, apart);
        probed[y].y += __shfl_xor_sync(whole_warp, probed[y].y, apart);
      }
      if (threadIdx.x % 4 == 0)
        reinterpret_cast<double2*>(by_warp + warp * pitch)[8 * y + row % 8] = probed[y];
    }
    __syncthreads();
    if (threadIdx.x < height && first + threadIdx.x < work.a.rows) {
      double sum = 0;
      for (int other = 0; other < warps; ++other) sum += by_warp[other * pitch + threadIdx.x];
      work.probed[first + threadIdx.x] = sum;
    }
  }
  work.energies[blockIdx.x * fused_threads + threadIdx.x] = energy;
}

}  // namespace

Index longest_fused_k(Index shared_bytes) {
  cudaFuncAttributes compiled{};
  const bool has_tensor_cores =
      cudaFuncGetAttributes(&compiled, sum_squares) == cudaSuccess && compiled.ptxVersion >= 80;
  cudaFuncSetAttribute(sum_squares, cudaFuncAttributeMaxDynamicSharedMemorySize, int(shared_bytes));
  return has_tensor_cores ? (shared_bytes - shared_bytes_for(0)) / (pitch * Index(sizeof(double))) : 0;
}

Index fuse(cudaStream_t stream, const FusedSquares& work, int multiprocessors) {
  const Index units = work.pages * ceil_div(work.b.cols, fused_width);
  const Index blocks = std::min({ceil_div(work.a.rows, height), Index{multiprocessors}, fused_blocks});
  compact<<<unsigned(units), 256, 0, stream>>>(work);
  sum_squares<<<unsigned(blocks), 32 * warps, shared_bytes_for(work.a.cols), stream>>>(work, units);
  return blocks;
}

}  // namespace gridgemm::detail::kernels
