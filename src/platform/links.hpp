#pragma once

#include <vector>

namespace gridgemm::detail {

/// Where a worker is. Nodes may have any numbers.
struct Address {
  int rank = 0;
  int node = 0;
};

/// One direction between two workers, or between a worker and its host.
struct Route {
  static constexpr int host = -1;
  int from = host;
  int to = host;
  auto operator<=>(const Route&) const = default;  // NOLINT(modernize-use-nullptr): a false report
};

/// Routes that can be timed together, because no rank has a part in two of them.
using RouteRound = std::vector<Route>;

/// From the host to each worker, and back.
std::vector<RouteRound> host_rounds(const std::vector<Address>& workers);

/// Both ways between all workers of a node. The nodes form a ring, in which each worker sends to the next
/// node and receives from the one before.
std::vector<RouteRound> worker_rounds(const std::vector<Address>& workers);

}  // namespace gridgemm::detail
