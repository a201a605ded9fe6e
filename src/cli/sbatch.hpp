#pragma once

#include <string>

#include "cli/options/settings.hpp"

namespace gridgemm::detail {

/// What a planned job needs of SLURM.
struct Allocation {
  bool gpu = true;
  int nodes = 1;
  bool whole_nodes = false;
  int workers = 1;
  int workers_per_rank = 1;
  int cores_per_rank = 1;
  Index node_memory = 0;  ///< bytes that the plan takes on the fullest node
  double seconds = 0;     ///< predicted
};

/// The shell command that submits, through jobs/multiply.sbatch, the multiply that plan was asked about.
/// Where the settings name no files, it has the words A, B and OUT.
std::string sbatch_command(const Settings& settings, const Allocation& allocation);

}  // namespace gridgemm::detail
