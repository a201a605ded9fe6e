#include "platform/launch_diagnostics.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace gridgemm::detail {
namespace {

using Gpus = std::set<std::string>;

/// On the CPU a rank with one core is as it should be, unless most of the node is left unused.
std::string warn_of_unused_cores(const NodePlace& node) {
  constexpr std::size_t threads_of_a_core = 2;
  Cores used;
  for (const RankPlace& rank : node.ranks) {
    if (rank.cores.size() > threads_of_a_core) return "";
    used.insert(rank.cores.begin(), rank.cores.end());
  }
  if (used.empty() || 2 * std::ssize(used) > node.cores) return "";
  return fmt::format(
      "The job is bound to {} of the {} cores of {}, so it computes on no more. Give mpirun --bind-to none, "
      "or "
      "srun --cpus-per-task.",
      used.size(), node.cores, node.host);
}

}  // namespace

std::string warn_of_idle_gpus(const NodePlace& node) {
  Gpus visible;
  Gpus used;
  std::size_t workers = 0;
  for (const RankPlace& rank : node.ranks) {
    visible.insert(rank.visible.begin(), rank.visible.end());
    used.insert(rank.used.begin(), rank.used.end());
    workers += rank.used.size();
  }
  const std::size_t gpus = std::max(visible.size(), std::size_t(std::max(node.gpus, 0)));
  if (used.size() == workers || used.size() == gpus) return "";
  return fmt::format(
      "Workers on {} share a GPU, and leave {} of its {} GPUs idle. Leave out --devices and let every rank "
      "see "
      "all GPUs (CUDA_VISIBLE_DEVICES): gridgemm shares them out.",
      node.host, gpus - used.size(), gpus);
}

std::string warn_of_gpu_binding(const NodePlace& node) {
  std::set<Gpus> views;
  for (const RankPlace& rank : node.ranks) views.emplace(rank.visible.begin(), rank.visible.end());
  if (!node.nccl || views.size() < 2) return "";
  return fmt::format(
      "Ranks on {} cannot see each other's GPUs, so NCCL may fail or take a slow path. Use --gpus-per-node, "
      "not --gpus-per-task, and do not set CUDA_VISIBLE_DEVICES for each rank.",
      node.host);
}

std::string warn_of_few_cores(const NodePlace& node) {
  if (node.ranks.front().used.empty()) return warn_of_unused_cores(node);
  const std::vector<int> shares = core_shares(node.ranks);
  for (std::size_t i = 0; node.nccl && i < shares.size(); ++i) {
    const int threads = node.ranks[i].busy_threads();
    if (shares[i] >= threads) continue;
    return fmt::format(
        "A rank on {0} has {1} core{2} for {3} busy threads, its own and NCCL's. Give srun "
        "--cpus-per-task={3} "
        "or more, or mpirun --bind-to none.",
        node.host, shares[i], shares[i] == 1 ? "" : "s", threads);
  }
  return "";
}

std::string warn_of_far_cores(const NodePlace& node) {
  for (const RankPlace& rank : node.ranks) {
    if (rank.near.empty() || rank.cores.empty() || !rank.near_cores().empty()) continue;
    return fmt::format(
        "A rank on {} is bound to cores {}, but those near its GPU are {}. Give mpirun --bind-to none, or "
        "srun "
        "--cpu-bind=none, and gridgemm binds it.",
        node.host, format_cores(rank.cores), format_cores(rank.near));
  }
  return "";
}

std::string warn_of_singletons(int ranks, const Environment& environment, const std::string& output) {
  // mpirun's count comes first: inside a SLURM job, the step that its ranks inherit is that of its daemons.
  // SLURM_NTASKS is no evidence, as a batch script has it too. Nor is a step that is an interactive shell.
  std::optional<int> copies = environment("OMPI_COMM_WORLD_SIZE");
  if (!copies && environment("SLURM_PTY_PORT")) return "";
  if (!copies) copies = environment("PMI_SIZE");
  if (!copies) copies = environment("SLURM_STEP_NUM_TASKS");
  if (ranks > 1 || copies.value_or(1) < 2) return "";
  return fmt::format(
      "The launcher started {} processes, but MPI did not join them: each is a job of its own that does all "
      "the "
      "work{}. Use srun --mpi=pmix (see srun --mpi=list), or the mpirun of the MPI that gridgemm was built "
      "with.",
      *copies, output.empty() ? "" : fmt::format(", and ALL COPIES OF THIS COMMAND WRITE {}", output));
}

}  // namespace gridgemm::detail
