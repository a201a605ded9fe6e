#include "benchmarks/batch_kernels.hpp"

namespace gridgemm::benchmarks {
namespace {

constexpr int threads = 256;
constexpr int warp = 32;
constexpr int words_per_thread = 8;
constexpr int slice_rows = 4096;
constexpr int slice_cols = 4;  ///< which share each load of y

unsigned blocks_for(Index count, Index each) { return unsigned((count + each - 1) / each); }

__global__ void read_kernel(uint4* data, Index words) {
  const Index first = Index(blockIdx.x) * threads * words_per_thread + threadIdx.x;
  uint4 loaded[words_per_thread];
#pragma unroll
  for (int i = 0; i < words_per_thread; ++i) loaded[i] = data[min(first + i * threads, words - 1)];
  unsigned mixed = 0;
#pragma unroll
  for (const uint4& word : loaded) mixed ^= word.x ^ word.y ^ word.z ^ word.w;
  // A rare store of what is there already, so that the loads cannot be left out.
  if (mixed == 0x9e3779b9U) *static_cast<volatile unsigned*>(&data[min(first, words - 1)].x) = loaded[0].x;
}

/// A warp for each row.
__global__ void gather_kernel(const double* __restrict__ a, const double* __restrict__ y, Index cols,
                              const Index* __restrict__ rows, Index count, double* __restrict__ kept_a,
                              double* __restrict__ kept_y) {
  const Index to = (Index(blockIdx.x) * threads + threadIdx.x) / warp;
  if (to >= count) return;
  const Index from = rows[to];
  const int lane = threadIdx.x % warp;
#pragma unroll 8
  for (Index j = lane; j < cols; j += warp) kept_a[to * cols + j] = a[from * cols + j];
  if (lane == 0) kept_y[to] = y[from];
}

template <bool squares>
__global__ void reduce_kernel(const double* __restrict__ fitted, const double* __restrict__ y, Index rows,
                              Index cols, double* totals) {
  const Index first_row = Index(blockIdx.x) * slice_rows;
  const Index first_col = Index(blockIdx.y) * slice_cols;
  const Index end = min(first_row + slice_rows, rows);
  double sums[slice_cols] = {};
#pragma unroll 4
  for (Index i = first_row + threadIdx.x; i < end; i += threads) {
    const double observed = y[i];
#pragma unroll
    for (int j = 0; j < slice_cols; ++j) {
      const double residual = fitted[min(first_col + j, cols - 1) * rows + i] - observed;
      sums[j] = squares ? fma(residual, residual, sums[j]) : sums[j] + residual;
    }
  }
#pragma unroll
  for (int j = 0; j < slice_cols; ++j) {
    for (int step = warp / 2; step > 0; step /= 2) sums[j] += __shfl_down_sync(~0U, sums[j], step);
    if (threadIdx.x % warp == 0 && first_col + j < cols) atomicAdd(totals + first_col + j, sums[j]);
  }
}

/// Magnitudes are in the order of these, with NaN last.
__device__ unsigned long long magnitude_bits(double value) {
  return __double_as_longlong(value) & 0x7fff'ffff'ffff'ffffLL;
}

template <class Real>
__global__ void largest_kernel(const Real* x, const Real* y, Index count, unsigned long long* largest) {
  unsigned long long difference = 0;
  unsigned long long size = 0;
  for (Index i = Index(blockIdx.x) * threads + threadIdx.x; i < count; i += Index(gridDim.x) * threads) {
    difference = max(difference, magnitude_bits(double(x[i]) - double(y[i])));
    size = max(size, magnitude_bits(y[i]));
  }
  atomicMax(largest, difference);
  atomicMax(largest + 1, size);
}

}  // namespace

void read_through(void* data, Index bytes) {
  const Index words = bytes / Index(sizeof(uint4));
  read_kernel<<<blocks_for(words, threads * words_per_thread), threads>>>(static_cast<uint4*>(data), words);
}

void gather_rows(const double* a, const double* y, Index cols, const Index* rows, Index count, double* kept_a,
                 double* kept_y) {
  gather_kernel<<<blocks_for(count, threads / warp), threads>>>(a, y, cols, rows, count, kept_a, kept_y);
}

void reduce_residuals(const double* fitted, const double* y, Index rows, Index cols, Reduction reduce,
                      double* totals) {
  const dim3 blocks(blocks_for(rows, slice_rows), blocks_for(cols, slice_cols));
  const auto kernel = reduce == Reduction::sumsq ? reduce_kernel<true> : reduce_kernel<false>;
  kernel<<<blocks, threads>>>(fitted, y, rows, cols, totals);
}

template <class Real>
void find_largest(const Real* x, const Real* y, Index count, double* largest) {
  largest_kernel<<<1024, threads>>>(x, y, count, reinterpret_cast<unsigned long long*>(largest));
}

template void find_largest(const float*, const float*, Index, double*);
template void find_largest(const double*, const double*, Index, double*);

}  // namespace gridgemm::benchmarks
