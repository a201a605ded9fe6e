#include "driver/binding.hpp"

#include <algorithm>

#include "backend/cpu/cpu_device.hpp"
#include "platform/launch_diagnostics.hpp"
#include "platform/lines.hpp"
#include "platform/node.hpp"
#include "platform/topology.hpp"

namespace gridgemm::detail {
namespace {

/// The node's ranks, with the cores that they may run on now.
std::vector<RankPlace> gather_places(const Communicator& node, const RankPlace& mine) {
  const auto visible = gather_lines(node, mine.visible);
  const auto used = gather_lines(node, mine.used);
  const auto near = node.all_gather(format_cores(mine.near));
  const auto cores = node.all_gather(format_cores(bound_cores()));
  std::vector<RankPlace> places;
  for (int rank = 0; rank < node.size(); ++rank)
    places.push_back({visible[rank], used[rank], parse_cores(near[rank]), parse_cores(cores[rank])});
  return places;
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

  const auto all = gather_lines(comm, {format_cores(bound_cores()), std::to_string(thread_share(node))});
  for (WorkerInfo& worker : description.workers) {
    worker.cores = all.at(worker.rank).at(0);
    worker.threads = std::stoi(all.at(worker.rank).at(1));
  }
  add_warnings(comm,
               {.host = host_name(),
                .ranks = gather_places(node, place),
                .cores = int(permitted_cores().size()),
                .gpus = number_in_environment("SLURM_GPUS_ON_NODE").value_or(0),
                .nccl = description.transport == "nccl" && description.workers.size() > 1},
               description);
}

int thread_share(const Communicator& node) {
  std::vector<RankPlace> ranks;
  for (const std::string& cores : node.all_gather(format_cores(bound_cores())))
    ranks.push_back({.cores = parse_cores(cores)});
  return std::min(core_shares(ranks).at(node.rank()), blas_threads());
}

}  // namespace gridgemm::detail
