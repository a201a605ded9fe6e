#pragma once

#include "driver/hardware/description.hpp"
#include "platform/communicator.hpp"
#include "platform/placement.hpp"

namespace gridgemm::detail {

/// Narrows all of this process's threads to the cores near its GPUs, where that is a gain. Then it brings the
/// description's cores and threads up to date, and adds a note for each kind of mistake in the launch, from
/// the first node that has it. Collective.
void bind_and_warn(const Communicator& comm, const RankPlace& place, Description& description);

/// This rank's share of the cores. On the CPU those multiply, so it is no more than the user's limit on BLAS
/// threads. Beside GPUs they copy. Collective over `node`.
int thread_share(const Communicator& node, bool on_gpus);

}  // namespace gridgemm::detail
