#pragma once

#include <cuda_runtime_api.h>

#include "kernels/random/draw.hpp"
#include "kernels/scan/row_scan.hpp"

// The CUDA kernels. Device's methods of the same names give their contracts. Views are not empty, and those
// that are written are column-major. The caller checks cudaGetLastError.

namespace gridgemm::detail::kernels {

/// That these were compiled for, such as 80.
int lowest_capability();

void copy(cudaStream_t stream, const View& from, const View& to, const Wide& beta);
void fill_random(cudaStream_t stream, const View& to, const Runs& rows, const Runs& cols, bool transposed,
                 Draw draw);
void scan_rows(cudaStream_t stream, const View& matrix, const RowScan& scan);

struct MaskedCopy;
struct Substitution;
void copy_triangle(cudaStream_t stream, const MaskedCopy& work);
void substitute(cudaStream_t stream, const Substitution& work);

/// to += from, for float, double and std::uint64_t.
template <class T>
void add(cudaStream_t stream, const T* from, T* to, Index count);

struct CheckSteps;

/// For check(), in device memory and for one stream. They are zero between launches.
struct CheckCounters {
  int started = 0;
  int finished = 0;
};
void check(cudaStream_t stream, const CheckSteps& steps, CheckCounters* counters, int multiprocessors);

/// In bytes per second. It is an underestimate, so that steps beside a GEMM end before the GEMM does.
inline constexpr double check_rate_per_multiprocessor = 40e9;

}  // namespace gridgemm::detail::kernels
