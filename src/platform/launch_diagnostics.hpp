#pragma once

#include <array>

#include "platform/launcher.hpp"
#include "platform/placement.hpp"

// The usual mistakes in launching a job. Each warning says what to do instead, and is empty if all is well.

namespace gridgemm::detail {

/// One node of a job, after its ranks' threads have been bound.
struct NodePlace {
  std::string host;
  std::vector<RankPlace> ranks;
  int cores = 0;      ///< that a rank could be bound to
  int gpus = 0;       ///< that the scheduler gave the job there; 0 if it does not say
  bool nccl = false;  ///< whether NCCL carries anything
};

std::string warn_of_idle_gpus(const NodePlace& node);
std::string warn_of_gpu_binding(const NodePlace& node);
std::string warn_of_few_cores(const NodePlace& node);
std::string warn_of_far_cores(const NodePlace& node);

inline constexpr std::array node_warnings{warn_of_idle_gpus, warn_of_gpu_binding, warn_of_few_cores,
                                          warn_of_far_cores};

/// Of a launcher that started several processes, which MPI did not join into one job. `ranks` is the size of
/// this process's world, and `output` is what it is going to write, if anything.
std::string warn_of_singletons(int ranks, const Environment& environment, const std::string& output);

}  // namespace gridgemm::detail
