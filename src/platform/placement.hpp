#pragma once

#include <string>
#include <vector>

#include "platform/topology.hpp"

namespace gridgemm::detail {

/// Shares out one node's GPUs. `visible[r]` lists the UUIDs that the node's r-th rank sees, and the result
/// lists the positions in that list that it should drive. Every GPU is used, and every rank that sees one
/// gets one. Ranks that see the same GPUs take neighbouring ones, and share only when there are too few.
std::vector<std::vector<int>> share_out_gpus(const std::vector<std::vector<std::string>>& visible);

/// Where one rank sits on its node.
struct RankPlace {
  std::vector<std::string> visible;  ///< the UUIDs of the GPUs that it sees
  std::vector<std::string> used;     ///< of each of its workers' GPUs; empty on the CPU
  Cores near;                        ///< the cores nearest to those; empty if that is unknown for any
  Cores cores;                       ///< those that it may run on

  /// Those that it may run on and are near.
  [[nodiscard]] Cores near_cores() const;

  /// Its own thread polls, and so does one of NCCL's for each GPU.
  [[nodiscard]] int busy_threads() const { return 1 + int(used.size()); }
};

/// Each rank's share of its node's cores: a core that several may run on is divided among them. At least 1.
std::vector<int> core_shares(const std::vector<RankPlace>& ranks);

/// A node's ranks, each kept to those of its cores that are near its GPUs, if it has any. All stay as they
/// are if that would take cores from a rank and leave it fewer than it has busy threads.
std::vector<RankPlace> narrow_cores(const std::vector<RankPlace>& ranks);

}  // namespace gridgemm::detail
