#include "driver/hardware/gpu_choices.hpp"

#include <algorithm>
#include <map>

namespace gridgemm::detail {

GpuSharing gpu_sharing(const std::vector<WorkerGpu>& all) {
  std::map<std::pair<int, std::string>, std::string> cards;
  GpuSharing sharing = GpuSharing::none;
  for (const WorkerGpu& worker : all) {
    const auto [card, is_new] = cards.try_emplace({worker.node, worker.gpu.pci_address}, worker.gpu.uuid);
    if (card->second != worker.gpu.uuid) return GpuSharing::slices_of_a_card;
    if (!is_new) sharing = GpuSharing::one_gpu;
  }
  return sharing;
}

Index library_reserve(const std::vector<WorkerGpu>& all, const WorkerGpu& worker, bool uses_nccl) {
  if (!uses_nccl || all.size() == 1) return GiB;
  // NCCL has 8 channels of 12 MiB for each communicator, and for each NVLink peer that it sends to. A node's
  // GPUs all count as such peers, which at worst keeps back too much.
  constexpr Index connection = 96 * MiB;
  constexpr Index kernels = 512 * MiB;  // the libraries' code, and cuBLAS's workspaces
  const Index joined = std::ranges::count_if(all, [&](const WorkerGpu& other) {
    return other.node == worker.node ||
           (!other.nvlink_domain.empty() && other.nvlink_domain == worker.nvlink_domain);
  });
  // Three GPUs or more on an NVSwitch may also use its multicast (NVLS), on all three fibers of a grid.
  const Index multicast = joined > 2 ? 3 * (128 * MiB) : 0;
  return kernels + multicast + (most_fibers + joined - 1) * connection;
}

Machine slowest_of(const std::vector<WorkerGpu>& all) {
  const auto typical = [](const Gpu& gpu) {
    Machine machine = typical_gpu(gpu.multiprocessors, gpu.capability, gpu.double_slowdown);
    if (gpu.memory_rate > 0) machine.memory_bandwidth = 0.85e9 * gpu.memory_rate;
    return machine;
  };
  Machine slowest = typical(all.front().gpu);
  for (const WorkerGpu& worker : all) {
    const Machine one = typical(worker.gpu);
    slowest.tensor_cores = slowest.tensor_cores && one.tensor_cores;
    for (std::size_t i = 0; i < one.flops.size(); ++i)
      slowest.flops[i] = std::min(slowest.flops[i], one.flops[i]);
    slowest.int8_ops = std::min(slowest.int8_ops, one.int8_ops);
    slowest.memory_bandwidth = std::min(slowest.memory_bandwidth, one.memory_bandwidth);
  }
  return slowest;
}

int choose_gpu(const CallersGpu& caller) {
  // A neighbour on another GPU shows that the program chooses for itself.
  const bool left_by_mpi = caller.mpi_may_choose && caller.highest_on_node == 0;
  return caller.current >= 0 && !left_by_mpi ? caller.current : caller.rank_on_node % caller.visible;
}

}  // namespace gridgemm::detail
