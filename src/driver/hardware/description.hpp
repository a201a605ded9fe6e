#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gridgemm/gridgemm.hpp"

namespace gridgemm::detail {

struct WorkerInfo {
  int rank = 0;
  std::string host;
  int device = 0;      ///< as its rank numbers it
  std::string model;   ///< of the GPU or the processor
  std::string uuid;    ///< empty for a CPU
  int threads = 1;     ///< its rank's share of the cores
  Index memory = 0;    ///< its cap
  int node = 0;        ///< the lowest rank on its node
  std::string cores;   ///< that its rank may run on, as format_cores writes them
  int numa_node = -1;  ///< nearest to its GPU; -1 if that is unknown
};

/// What a context runs on. The same on all ranks.
struct Description {
  using Pairs = std::vector<std::pair<std::string, std::string>>;

  std::string backend;    ///< "cuda" or "cpu"
  std::string transport;  ///< "nccl" or "mpi"
  int ranks = 1;
  int nodes = 1;
  std::vector<WorkerInfo> workers;
  std::vector<std::string> notes;  ///< sentences on surprising choices, and on mistakes in the launch
  Pairs versions;                  ///< of gridgemm and each library in use
  Pairs environment;               ///< rank 0's variables that change numerics or speed
};

}  // namespace gridgemm::detail
