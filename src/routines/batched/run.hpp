#pragma once

#include "gridgemm/outcome.hpp"
#include "routines/batched/tiling.hpp"

namespace gridgemm::detail {

struct PlannedBatch {
  const Batch* batch;
  Partition partition;
  Tiling tiling;
};

struct BatchFindings {
  Verdict verdict;
  bool doubts = false;  ///< a short cut may have lost something, so the batches must run in the plain order
};

/// Whether kernels::FusedSquares can take the batch, on all workers. Collective.
bool can_fuse(Team& team, const Batch& batch);

/// The team has the scratch that the tilings need. Collective.
BatchFindings run_tiles(Team& team, std::span<const PlannedBatch> batches, const Progress& progress);

}  // namespace gridgemm::detail
