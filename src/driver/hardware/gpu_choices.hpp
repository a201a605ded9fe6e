#pragma once

#include <vector>

#include "backend/cuda_backend.hpp"
#include "model/machine.hpp"

// What follows from the GPUs that a job's workers have. These functions are pure.

namespace gridgemm::detail {

struct WorkerGpu {
  Gpu gpu;
  int node = 0;
  std::string nvlink_domain;  ///< empty unless NVLink reaches other nodes
};

/// What some workers have in common. NCCL tells GPUs apart by PCI address, which a card's MIG slices share.
enum class GpuSharing { none, one_gpu, slices_of_a_card };
GpuSharing gpu_sharing(const std::vector<WorkerGpu>& all);

/// The memory that a cap must leave on the GPU of one of `all`, for the libraries.
Index library_reserve(const std::vector<WorkerGpu>& all, const WorkerGpu& worker, bool uses_nccl);

/// Each typical rate of the GPU that is slowest at it, since the others wait for that one.
Machine slowest_of(const std::vector<WorkerGpu>& all);

/// What a rank that drives one GPU knows of its caller.
struct CallersGpu {
  int visible = 1;
  int current = -1;             ///< negative if the thread uses none
  int highest_on_node = -1;     ///< of the current ones of the context's ranks on this node
  bool mpi_may_choose = false;  ///< whether MPI_Init may have made GPU 0 current
  int rank_on_node = 0;
};

/// The GPU that the caller has chosen, or else that of its rank on the node.
int choose_gpu(const CallersGpu& caller);

}  // namespace gridgemm::detail
