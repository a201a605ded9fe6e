#pragma once

#include "gridgemm/types.hpp"

// The kernels of bench_batches' baselines. They run on the default stream, their arrays are on the device and
// not empty, and the caller checks cudaGetLastError.

namespace gridgemm::benchmarks {

/// Reads an array of whole 16-byte words, and leaves it as it is.
void read_through(void* data, Index bytes);

/// Copies the listed rows of `a`, which is row-major, and the same elements of `y`.
void gather_rows(const double* a, const double* y, Index cols, const Index* rows, Index count, double* kept_a,
                 double* kept_y);

/// Adds the reduction of each column of `fitted` - y to its total. `fitted` is column-major.
void reduce_residuals(const double* fitted, const double* y, Index rows, Index cols, Reduction reduce,
                      double* totals);

/// Raises largest[0] to the largest |x - y|, and largest[1] to the largest |y|. NaN is larger than all else.
template <class Real>
void find_largest(const Real* x, const Real* y, Index count, double* largest);

}  // namespace gridgemm::benchmarks
