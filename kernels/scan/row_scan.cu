#include "kernels/launch.hpp"
#include "kernels/tiles.cuh"
#include "kernels/warp.cuh"

namespace gridgemm::detail::kernels {
namespace {

constexpr int threads = 256;
constexpr int lanes = 32;

// Each Result's merge(), done atomically.

__device__ void merge_into(RowStatistics& total, const RowStatistics& part) {
  atomicMax(&total.biased_top, part.biased_top);
  atomicMax(&total.negated_bottom, part.negated_bottom);
  atomicMax(&total.negated_last_bit, part.negated_last_bit);
  atomicMax(&total.negated_stored_last_bit, part.negated_stored_last_bit);
  if (part.nonfinite != 0) atomicOr(&total.nonfinite, part.nonfinite);
  atomicMax(&total.largest, part.largest);
  atomicAdd(&total.nonzeros, part.nonzeros);
  atomic_add(total.sum, part.sum);
  atomic_add(total.squares, part.squares);
}

__device__ void merge_into(RowHash& total, const RowHash& part) { atomic_add(total.sum, part.sum); }

__device__ void merge_into(RowSum& total, const RowSum& part) {
#pragma unroll
  for (int i = 0; i < 2 * RowSum::limbs; ++i) {
    if (part.digits[i] != 0) atomic_add(total.digits[i], part.digits[i]);
  }
  if (part.nonfinite != 0) atomicOr(&total.nonfinite, part.nonfinite);
}

/// Column-major: a thread for each row.
template <class E, class Result>
__global__ void scan_across(View matrix, ScanFor<Result> scan, Tiling tiling) {
  constexpr int batch = 8;  // loads in flight
  tiling.for_each([&](Index row, Index col) {
    const Index i = row + threadIdx.x;
    if (i >= matrix.rows.count) return;
    const E* next = reinterpret_cast<const E*>(matrix.origin()) + i + col * matrix.ld;
    const int count = int(min(tiling.width, matrix.cols.count - col));
    Result result = scan.start(i);
    int j = 0;
    for (; j + batch <= count; j += batch) {
      E values[batch];
#pragma unroll
      for (int b = 0; b < batch; ++b, next += matrix.ld) values[b] = *next;
#pragma unroll
      for (int b = 0; b < batch; ++b)
        result.add(values[b].conjugated_if(matrix.conjugate), scan.input(col + j + b));
    }
    for (; j < count; ++j, next += matrix.ld)
      result.add(next->conjugated_if(matrix.conjugate), scan.input(col + j));
    merge_into(scan.results[i], result);
  });
}

/// Row-major: a warp for each row.
template <class E, class Result>
__global__ void scan_along(View matrix, ScanFor<Result> scan, Tiling tiling) {
  constexpr int batch = 8;
  tiling.for_each([&](Index row, Index col) {
    row += threadIdx.x / lanes;
    if (row >= matrix.rows.count) return;
    const E* first = reinterpret_cast<const E*>(matrix.origin()) + row * matrix.ld + col;
    const int count = int(min(tiling.width, matrix.cols.count - col));
    Result result = scan.start(row);
    for (int j = threadIdx.x % lanes; j < count; j += batch * lanes) {
      E values[batch];
#pragma unroll
      for (int b = 0; b < batch; ++b) values[b] = j + b * lanes < count ? first[j + b * lanes] : E{};
#pragma unroll
      for (int b = 0; b < batch; ++b) {
        if (j + b * lanes >= count) break;
        result.add(values[b].conjugated_if(matrix.conjugate), scan.input(col + j + b * lanes));
      }
    }
    merge_over_lanes(result);
    if (threadIdx.x % lanes == 0) merge_into(scan.results[row], result);
  });
}

template <class Result>
void launch(cudaStream_t stream, const View& matrix, const ScanFor<Result>& scan) {
  cudaMemsetAsync(scan.results, 0, matrix.rows.count * sizeof(Result), stream);
  with_element(matrix.type, [&]<class E>(E) {
    if (matrix.order == Order::column_major) {
      const Tiling tiling(matrix.rows.count, matrix.cols.count, threads,
                          matrix.rows.count >= 8192 ? 256 : 128);
      scan_across<E><<<tiling.blocks(), threads, 0, stream>>>(matrix, scan, tiling);
    } else {
      const Tiling tiling(matrix.rows.count, matrix.cols.count, threads / lanes, 8192);
      scan_along<E><<<tiling.blocks(), threads, 0, stream>>>(matrix, scan, tiling);
    }
  });
}

}  // namespace

void scan_rows(cudaStream_t stream, const View& matrix, const RowScan& scan) {
  std::visit([&](const auto& typed) { launch(stream, matrix, typed); }, scan);
}

}  // namespace gridgemm::detail::kernels
