#pragma once

#include "driver/hardware/description.hpp"
#include "model/machine.hpp"
#include "platform/placement.hpp"
#include "routines/gemm/plan.hpp"
#include "runtime/team.hpp"

// Works out what a context runs on: its back end, devices, transport, cores and memory.

namespace gridgemm::detail {

/// How many workers draw on the same memory as this rank's, and what else does.
struct MemorySharers {
  Index on_node = 1;
  std::vector<Index> on_gpu;  ///< for each of this rank's workers; empty on the CPU
  Index libraries = 0;        ///< the bytes that NCCL and cuBLAS may take on a GPU, for each worker
};

struct Hardware {
  Description description;
  RankPlace place;
  MemorySharers sharers;
  Machine machine;  ///< the same on all ranks, so that they all make the same plans
  std::unique_ptr<Team> team;
};

/// Collective, and throws on all ranks.
Hardware set_up(Communicator comm, const Options& options);

/// This rank's part of what is free now: `device` for each of its workers, and `host` for them all.
Footprint free_share(const std::vector<const Device*>& devices, const MemorySharers& sharers,
                     const Options& options);

inline Index capped(Index bytes, std::optional<Index> cap) { return std::min(bytes, cap.value_or(bytes)); }

}  // namespace gridgemm::detail
