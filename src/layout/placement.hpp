#pragma once

#include <string>
#include <vector>

namespace gridgemm::detail {

/// Shares out one node's GPUs. `visible[r]` lists the UUIDs that the node's r-th rank sees, and the result
/// lists the positions in that list that it should drive. Every GPU is used, and every rank that sees one
/// gets one. Ranks that see the same GPUs take neighbouring ones, and share only when there are too few.
std::vector<std::vector<int>> share_out_gpus(const std::vector<std::vector<std::string>>& visible);

}  // namespace gridgemm::detail
