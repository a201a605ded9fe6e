#pragma once

#include <vector>

#include "backend/device.hpp"

namespace gridgemm::detail {

/// A rank's CPU workers. They share one compute thread, on which OpenBLAS uses `threads` cores, so more
/// workers never mean more busy threads. Their other queues run on the calling thread, which is what overlaps
/// them with the products.
std::vector<std::unique_ptr<Device>> make_cpu_devices(int count, int threads);

/// The threads that OpenBLAS would use if left alone: OPENBLAS_NUM_THREADS, or the cores that we may run on.
int blas_threads();

std::string blas_version();
std::string cpu_model();

}  // namespace gridgemm::detail
