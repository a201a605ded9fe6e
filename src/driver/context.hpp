#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gridgemm/gridgemm.hpp"
#include "model/machine.hpp"
#include "platform/communicator.hpp"
#include "platform/placement.hpp"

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

/// Below this, reading free memory first would cost more than it is likely to save.
inline constexpr Index small_allocation = 16 * MiB;

/// How many workers draw on the same memory as this rank's.
struct MemorySharers {
  Index on_node = 1;
  std::vector<Index> on_gpu;  ///< for each of this rank's workers; empty on the CPU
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

  /// Derives the caps again: what we hold and what is free now, under the user's own. The program that we
  /// live in may have taken or freed memory since. Collective.
  void update_caps();

  /// The same, unless the `bytes` that a worker is about to take are a small allocation. All ranks give the
  /// same.
  void update_caps_for(Index bytes);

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
  MemorySharers sharers_;
  std::unique_ptr<Machine> machine_;
  std::unique_ptr<Team> team_;
};

/// An amount of memory, rounded down to that many significant bits.
Index leading_bits(Index bytes, int bits);

}  // namespace gridgemm::detail
