#pragma once

#include "driver/context.hpp"
#include "runtime/matrix.hpp"

namespace gridgemm::detail {

/// A caller's arrays, as the shares of this rank's first workers. They are in host memory or on those
/// workers' GPUs, alike on all ranks that own something. Collective.
Matrix wrap_arrays(Context& context, const Distribution& layout, Type type, Order order,
                   const std::vector<Array>& arrays);

/// How many threads copy between a caller's ordinary host memory and a worker's pinned ring.
int copy_threads(const Context& context, int worker);

}  // namespace gridgemm::detail
