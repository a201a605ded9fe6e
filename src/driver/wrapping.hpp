#pragma once

#include "driver/context.hpp"
#include "runtime/matrix.hpp"

namespace gridgemm::detail {

/// A caller's arrays, as the shares of this rank's first workers. They are in host memory or on those
/// workers' GPUs, alike on all ranks that own something. Collective.
Matrix wrap_arrays(Context& context, const Distribution& layout, Type type, Order order,
                   const std::vector<Array>& arrays);

}  // namespace gridgemm::detail
