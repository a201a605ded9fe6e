#pragma once

#include "runtime/team.hpp"

namespace gridgemm::detail {

/// Seconds per call.
struct CallTime {
  double slowest = 0;  ///< of all ranks
  double mine = 0;
};

/// Times work that all ranks issue at once, in the first batch of calls that lasts `duration`. The smaller
/// batches before it warm up. Collective.
CallTime time_calls(Team& team, double duration, const std::function<void()>& issue);

}  // namespace gridgemm::detail
