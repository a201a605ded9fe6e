#pragma once

#include "cli/options/settings.hpp"
#include "routines/gemm/planner/planner.hpp"

namespace gridgemm::detail {

/// The product that `gridgemm plan` is asked about.
struct PlanInputs {
  Problem problem;
  std::vector<Outcome::Input> described;  ///< empty if there are no files
  Index host_bytes = 0;                   ///< that reading them takes of each rank's cap
  bool compressed = false;
};

/// From --shape, or from the files' headers. Files are opened as multiply opens them, for which this starts
/// and ends MPI, so it may be called only once. Throws bad input.
PlanInputs plan_inputs(const Settings& settings);

}  // namespace gridgemm::detail
