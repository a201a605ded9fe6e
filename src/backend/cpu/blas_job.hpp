#pragma once

#include <functional>

#include "backend/device.hpp"

namespace gridgemm::detail {

/// The call with its sizes narrowed, as a job for CBLAS that cannot throw.
std::function<void()> blas_job(const BlasCall& call);

}  // namespace gridgemm::detail
