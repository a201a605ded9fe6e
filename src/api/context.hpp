#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gridgemm/gridgemm.hpp"
#include "layout/placement.hpp"
#include "mpi/communicator.hpp"
#include "plan/machine.hpp"

namespace gridgemm::detail {

class Team;

struct WorkerInfo {
  int rank = 0;
  std::string host;
  int device = 0;                ///< as its rank numbers it
  std::string model;             ///< of the GPU or the processor
  std::string uuid;              ///< empty for a CPU
  int threads = 1;               ///< its rank's share of the cores
  Index memory = 0;              ///< its cap
  int node = 0;                  ///< the lowest rank on its node
  std::string cores;             ///< that its rank may run on, as format_cores writes them
  std::optional<int> numa_node;  ///< nearest to its GPU, if that is known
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

/// The workers of a communicator, with their queues, buffers and connections. Making one is collective.
class Context {
 public:
  Context(MPI_Comm comm, const Options& options);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  [[nodiscard]] const Communicator& comm() const;
  [[nodiscard]] const Description& description() const { return description_; }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Machine& machine() const { return *machine_; }
  /// Plans by these rates from now on, in place of typical ones. Their memory and counts are ignored.
  void use_rates(Machine rates);

  /// For a library that only some fronts link to, such as HDF5.
  void add_version(const std::string& library, const std::string& version) {
    description_.versions.emplace_back(library, version);
  }

  void add_note(const std::string& note) { description_.notes.push_back(note); }

  /// Moves all of the process's threads near its GPUs, and notes mistakes in how the ranks were placed. Only
  /// for the program, whose threads and ranks are all ours. Collective.
  void bind_threads();

  Team& team() { return *team_; }

 private:
  Options options_;
  Description description_;
  RankPlace place_;
  std::unique_ptr<Machine> machine_;
  std::unique_ptr<Team> team_;
};

}  // namespace gridgemm::detail
