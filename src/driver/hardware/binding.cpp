#include "driver/hardware/binding.hpp"

#include <algorithm>

#include "backend/cpu/cpu_device.hpp"
#include "platform/gather.hpp"
#include "platform/launch_diagnostics.hpp"
#include "platform/node.hpp"
#include "platform/topology.hpp"

namespace gridgemm::detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankPlace, visible, used, near, cores)

namespace {

/// The node's ranks, with the cores that they may run on now.
std::vector<RankPlace> gather_places(const Communicator& node, RankPlace mine) {
  mine.cores = Topology::here().bound_cores();
  return gather_values(node, mine);
}

void add_warnings(const Communicator& comm, const NodePlace& node, Description& description) {
  for (const auto warn : node_warnings) {
    const std::string warning = warn(node);
    const auto first = int(comm.min(Index{warning.empty() ? comm.size() : comm.rank()}));
    if (first < comm.size()) description.notes.push_back(comm.broadcast(warning, first));
  }
}

}  // namespace

void bind_and_warn(const Communicator& comm, const RankPlace& place, Description& description) {
  const Communicator node = comm.node();
  const auto before = gather_places(node, place);
  const Cores narrowed = narrow_cores(before).at(node.rank()).cores;
  if (narrowed != before.at(node.rank()).cores) Topology::here().bind_process(narrowed);

  const int threads = thread_share(node, description.backend == "cuda");
  const auto all = gather_values(comm, std::pair(format_cores(Topology::here().bound_cores()), threads));
  for (WorkerInfo& worker : description.workers) std::tie(worker.cores, worker.threads) = all.at(worker.rank);
  add_warnings(comm,
               {.host = host_name(),
                .ranks = gather_places(node, place),
                .cores = int(Topology::here().permitted_cores().size()),
                .gpus = number_in_environment("SLURM_GPUS_ON_NODE").value_or(0),
                .nccl = description.transport == "nccl" && description.workers.size() > 1},
               description);
}

int thread_share(const Communicator& node, bool on_gpus) {
  const Topology& here = Topology::here();
  const RankPlace mine{.cores = on_gpus ? here.process_cores() : here.bound_cores()};
  const int share = core_shares(gather_values(node, mine)).at(node.rank());
  return on_gpus ? share : std::min(share, blas_threads());
}

}  // namespace gridgemm::detail
