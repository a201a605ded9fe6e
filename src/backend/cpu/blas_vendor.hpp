#pragma once

#include <functional>
#include <string>

namespace gridgemm::detail {

/// The threads that the BLAS would use if left alone: what its variable, such as OPENBLAS_NUM_THREADS, says,
/// or else its default. It is 1 for a BLAS that cannot be asked.
int blas_threads();

/// Runs `job` with that many BLAS threads, and then gives the calling program its own count back.
void with_blas_threads(int threads, const std::function<void()>& job);

/// Whether its GEMM is known to sum the terms of a thin product before it adds them to C.
bool blas_adds_whole_sums();

/// Its name and version, for reports.
std::string blas_version();

}  // namespace gridgemm::detail
