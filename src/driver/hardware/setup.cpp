#include "driver/hardware/setup.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "backend/cpu/cpu_device.hpp"
#include "backend/mpi/ipc_transport.hpp"
#include "backend/mpi/mpi_transport.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "driver/hardware/backends.hpp"
#include "driver/hardware/binding.hpp"
#include "driver/hardware/gpu_choices.hpp"
#include "platform/gather.hpp"
#include "platform/node.hpp"
#include "platform/nvlink.hpp"

namespace gridgemm::detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkerInfo, rank, host, device, model, uuid, threads, memory, node, cores,
                                   numa_node)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gpu, model, uuid, multiprocessors, memory_rate, capability,
                                   double_slowdown, pci_address)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkerGpu, gpu, node, nvlink_domain)

namespace {

Description::Pairs environment_of_rank_0(const Communicator& comm) {
  Description::Pairs pairs;
  for (char** entry = environ; *entry != nullptr && comm.rank() == 0; ++entry) {
    const std::string_view setting = *entry;
    const std::size_t equals = setting.find('=');
    for (const char* prefix : {"GRIDGEMM_PORTABLE", "CUBLAS", "CUDA_VISIBLE", "CUDA_DEVICE", "NVIDIA_TF32",
                               "NCCL_", "OPENBLAS_", "MKL_", "BLIS_", "OMP_NUM"}) {
      if (setting.starts_with(prefix))
        pairs.emplace_back(setting.substr(0, equals), setting.substr(equals + 1));
    }
  }
  std::ranges::sort(pairs);
  return gather_values(comm, pairs).front();
}

/// All ranks take its steps together.
class Setup {
 public:
  Setup(const Communicator& comm, const Options& options, Hardware& hardware)
      : comm_(comm),
        node_(comm.node()),
        options_(options),
        description_(hardware.description),
        place_(hardware.place),
        sharers_(hardware.sharers) {
    check_options();
    choose_backend();
    choose_devices();
    gather_gpus();
    choose_transport();
    locate_gpus();
    open_devices();
    choose_caps();
    describe();
  }

  Team::Members take_members() { return std::move(members_); }

  [[nodiscard]] Team::MakeTransport transport() const {
    if (description_.transport == "nccl") return cuda_->make_transport;
    return
        [this](const Communicator& comm, const WorkerMap& worker_map, const std::vector<Device*>& devices) {
          return uses_ipc_ ? make_ipc_transport(comm, worker_map, *devices.front(), cuda_->ipc())
                           : make_mpi_transport(comm, worker_map);
        };
  }

  [[nodiscard]] Machine machine() const {
    Machine machine = on_gpus_ ? slowest_of(all_gpus_) : typical_cpu(int(comm_.min(threads_)));
    if (on_gpus_ && description_.transport == "mpi") machine.inside = typical_cpu(1).inside;
    if (uses_ipc_) machine = in_turns(machine, int(comm_.max(sharers_.on_gpu.front())));

    if (description_.nodes > 1) {
      // A slower adapter than this is more likely for management, beside a fabric that states no rate.
      constexpr double least_believed = 1e9;
      const double rate = network_rate();
      machine.between.bandwidth = -comm_.max(-(rate < least_believed ? machine.between.bandwidth : rate));
    }
    const auto workers = std::ssize(numbers_);
    machine.workers_per_node = int(comm_.max(node_workers_));
    machine.workers_per_rank = int(comm_.max(workers));
    machine.cores_per_rank = int(comm_.min(threads_));
    machine.memory = comm_.min(members_.memory);
    machine.host_memory = comm_.min(members_.host_memory / workers);
    return machine;
  }

 private:
  void check_options() const {
    comm_.require_same("--backend", std::string(name(options_.backend)));
    comm_.require_same("--transport", std::string(name(options_.transport)));
    comm_.agree([&] {
      if (std::min(options_.memory.value_or(1), options_.host_memory.value_or(1)) < 1)
        throw bad_input("a memory cap must be positive");
    });
  }

  void choose_backend() {
    if (options_.backend != BackendKind::cpu) {
      comm_.agree([&] {
        const FoundCuda found = find_cuda();
        cuda_ = found.backend;
        visible_ = found.visible;
      });
    }
    const bool any_gpu = comm_.max(std::ssize(visible_.gpus)) > 0;
    on_gpus_ = options_.backend == BackendKind::cuda || any_gpu;
    description_.backend = on_gpus_ ? "cuda" : "cpu";
    if (options_.backend == BackendKind::automatic && !on_gpus_) {
      description_.notes.push_back(
          fmt::format("Running on the CPU: {}.", comm_.broadcast(visible_.why_none)));
    }
    comm_.agree([&] {
      if (on_gpus_ && visible_.gpus.empty()) {
        throw bad_input("the cuda back end needs a GPU, but {}; --backend cpu runs without one",
                        visible_.why_none);
      }
      if (!on_gpus_ && options_.transport == TransportKind::nccl)
        throw bad_input("--transport nccl needs GPUs");
    });
  }

  void choose_devices() {
    std::vector<std::string> seen;
    for (const Gpu& gpu : visible_.gpus) seen.push_back(gpu.uuid);
    const auto shared_out = share_out_gpus(gather_values(node_, seen)).at(node_.rank());
    numbers_ = !options_.devices.empty() ? options_.devices : on_gpus_ ? shared_out : std::vector{0};
    const int callers = on_gpus_ ? callers_gpu() : 0;
    if (options_.one_worker) numbers_ = {options_.devices.empty() ? callers : numbers_.front()};
    comm_.agree([&] {
      for (const int number : numbers_) {
        if (!on_gpus_ && number != 0)
          throw bad_input("--devices names {}, but the cpu back end has only device 0", number);
        if (on_gpus_ && (number < 0 || number >= std::ssize(seen))) {
          throw bad_input("--devices names GPU {}, but only 0 to {} can be seen", number, seen.size() - 1);
        }
        if (on_gpus_ && visible_.gpus[number].capability < visible_.lowest_capability) {
          throw bad_input("GPU {} ({}) is too old for this build; leave it out with CUDA_VISIBLE_DEVICES",
                          number, visible_.gpus[number].model);
        }
      }
    });

    std::vector<std::string> mine;
    for (const int number : numbers_) mine.push_back(on_gpus_ ? seen[number] : "cpu");
    for (const auto& theirs : gather_values(node_, mine)) in_use_.insert(theirs.begin(), theirs.end());
    node_workers_ = std::ssize(in_use_);
  }

  /// Our communicator may be any part of the caller's job, in any order, so its ranks say nothing of which
  /// GPU is free.
  [[nodiscard]] int callers_gpu() const {
    return choose_gpu({int(visible_.gpus.size()), visible_.current, int(node_.max(Index{visible_.current})),
                       mpi_may_choose_a_gpu, rank_on_node()});
  }

  void gather_gpus() {
    if (!on_gpus_) return;
    const auto node = int(node_.min(Index{comm_.rank()}));
    // NVML is slow to start, so it is asked only where its answer counts.
    const bool asks = node_.size() < comm_.size() && options_.transport != TransportKind::mpi;
    for (const int number : numbers_) {
      const Gpu& gpu = visible_.gpus[number];
      own_gpus_.push_back({gpu, node, asks ? nvlink_domain(gpu.pci_address) : ""});
    }
    for (const auto& theirs : gather_values(comm_, own_gpus_))
      all_gpus_.insert(all_gpus_.end(), theirs.begin(), theirs.end());
  }

  [[nodiscard]] Index sharers(int number) const { return Index(in_use_.count(visible_.gpus[number].uuid)); }

  void choose_transport() {
    const GpuSharing sharing = gpu_sharing(all_gpus_);
    const bool automatic = options_.transport == TransportKind::automatic;
    const bool nccl =
        automatic ? on_gpus_ && sharing == GpuSharing::none : options_.transport == TransportKind::nccl;
    description_.transport = nccl ? "nccl" : "mpi";
    comm_.agree([&] {
      if (nccl && sharing == GpuSharing::slices_of_a_card)
        throw bad_input("NCCL cannot join MIG slices of one card; use --transport mpi, or whole GPUs");
    });
    if (automatic && sharing == GpuSharing::one_gpu) {
      uses_ipc_ = std::ssize(all_gpus_) == comm_.size();
      description_.notes.push_back(fmt::format(
          "Workers share a GPU, which NCCL does not allow, so panels travel through {}MPI and host "
          "memory. One worker per GPU is faster.",
          uses_ipc_ ? "CUDA IPC where that is possible, and otherwise through " : ""));
    }
    if (automatic && sharing == GpuSharing::slices_of_a_card) {
      description_.notes.emplace_back(
          "Workers have MIG slices of one card, which NCCL cannot join, so panels travel through MPI and "
          "host "
          "memory. Whole GPUs are faster.");
    }
  }

  void locate_gpus() {
    localities_.resize(numbers_.size());
    if (!on_gpus_) return;
    for (const Gpu& gpu : visible_.gpus) place_.visible.push_back(gpu.uuid);
    for (std::size_t i = 0; i < numbers_.size(); ++i) {
      const Gpu& gpu = visible_.gpus[numbers_[i]];
      localities_[i] = Topology::here().locate(gpu.pci_address);
      place_.used.push_back(gpu.uuid);
      place_.near.insert(localities_[i].cores.begin(), localities_[i].cores.end());
    }
    if (std::ranges::any_of(localities_, [](const Locality& one) { return one.cores.empty(); }))
      place_.near.clear();
  }

  void open_devices() {
    threads_ = thread_share(node_, on_gpus_);
    comm_.agree([&] {
      if (!on_gpus_) members_.devices = make_cpu_devices(int(numbers_.size()), threads_);
      for (std::size_t i = 0; on_gpus_ && i < numbers_.size(); ++i) {
        members_.devices.push_back(cuda_->make_device(numbers_[i], [node = localities_[i].numa_node] {
          return node ? Topology::here().prefer_memory(*node) : Handle<int>();
        }));
      }
    });
  }

  /// Every rank has opened its devices, and none has allocated yet, so what is free is there to be shared.
  void choose_caps() {
    sharers_.on_node = node_workers_;
    std::vector<const Device*> devices;
    for (const auto& device : members_.devices) devices.push_back(device.get());
    for (std::size_t i = 0; on_gpus_ && i < numbers_.size(); ++i) {
      sharers_.on_gpu.push_back(sharers(numbers_[i]));
      sharers_.libraries = std::max(
          sharers_.libraries, library_reserve(all_gpus_, own_gpus_[i], description_.transport == "nccl"));
    }
    comm_.agree([&] {
      const Footprint free = free_share(devices, sharers_, options_);
      members_.memory = capped(free.device, options_.memory);
      members_.host_memory = capped(free.host, options_.host_memory);
    });
  }

  void describe() {
    description_.ranks = comm_.size();
    const auto leaders = comm_.all_gather(node_.rank() == 0 ? "leader" : "");
    description_.nodes = int(std::ranges::count(leaders, "leader"));

    const auto node = int(node_.min(Index{comm_.rank()}));
    std::vector<WorkerInfo> mine;
    for (std::size_t i = 0; i < numbers_.size(); ++i) {
      const Gpu part = on_gpus_ ? visible_.gpus[numbers_[i]] : Gpu{cpu_model()};
      mine.push_back({comm_.rank(), host_name(), numbers_[i], part.model, part.uuid, threads_,
                      members_.memory, node, format_cores(Topology::here().bound_cores()),
                      localities_[i].numa_node.value_or(-1)});
    }
    for (const auto& theirs : gather_values(comm_, mine))
      description_.workers.insert(description_.workers.end(), theirs.begin(), theirs.end());

    description_.versions = {{"gridgemm", std::string(version())}, {"mpi", mpi_version()}};
    for (const auto& pair : on_gpus_ ? cuda_->versions() : Description::Pairs{{"blas", blas_version()}}) {
      description_.versions.push_back(pair);
    }
    description_.environment = environment_of_rank_0(comm_);
  }

  const Communicator& comm_;
  Communicator node_;
  const Options& options_;
  Description& description_;
  RankPlace& place_;
  MemorySharers& sharers_;
  const CudaBackend* cuda_ = nullptr;
  VisibleGpus visible_;
  bool on_gpus_ = false;
  bool uses_ipc_ = false;
  std::vector<int> numbers_;           ///< of this rank's devices
  std::multiset<std::string> in_use_;  ///< the device of each of the node's workers
  std::vector<Locality> localities_;   ///< of this rank's devices
  std::vector<WorkerGpu> own_gpus_;
  std::vector<WorkerGpu> all_gpus_;  ///< of all workers; empty on the CPU
  Index node_workers_ = 1;
  int threads_ = 1;
  Team::Members members_;
};

}  // namespace

Footprint free_share(const std::vector<const Device*>& devices, const MemorySharers& sharers,
                     const Options& options) {
  const auto workers = std::ssize(devices);
  const Index host = free_host_memory() / 10 * 8 / sharers.on_node * workers;
  if (sharers.on_gpu.empty()) {
    // On the CPU both come out of the same memory.
    const Index device = (host - capped(host / 8, options.host_memory)) / workers;
    return {device, host - capped(device, options.memory) * workers};
  }
  Index device = std::numeric_limits<Index>::max();
  for (Index i = 0; i < workers; ++i) {
    const Index share = devices[i]->free_memory() / sharers.on_gpu[i];
    device = std::min(device, share - std::min(sharers.libraries, share / 2));
  }
  return {device, host};
}

Hardware set_up(Communicator comm, const Options& options) {
  Hardware hardware;
  Setup setup(comm, options, hardware);
  hardware.machine = setup.machine();
  hardware.team = std::make_unique<Team>(std::move(comm), setup.take_members(), setup.transport());
  return hardware;
}

}  // namespace gridgemm::detail
