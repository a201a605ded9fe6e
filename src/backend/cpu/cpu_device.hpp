#pragma once

#include <vector>

#include "backend/cpu/blas_vendor.hpp"
#include "backend/device.hpp"

namespace gridgemm::detail {

/// A rank's CPU workers. They share one compute thread, on which the BLAS uses `threads` cores, so more
/// workers never mean more busy threads. Their other queues run on the calling thread, which is what overlaps
/// them with the products.
std::vector<std::unique_ptr<Device>> make_cpu_devices(int count, int threads);

std::string cpu_model();

}  // namespace gridgemm::detail
