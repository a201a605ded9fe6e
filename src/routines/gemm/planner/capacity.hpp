#pragma once

#include <optional>

#include "routines/gemm/planner/planner.hpp"

namespace gridgemm::detail {

/// The fewest whole nodes that can multiply with all three operands on the devices, or all on the host. It is
/// approximate beyond 1,000 nodes, and under caps that leave hardly any room for scratch. Nothing if that
/// takes more than 2^20 workers.
std::optional<int> fewest_nodes(Problem problem, Residence residence, const Machine& machine);

}  // namespace gridgemm::detail
