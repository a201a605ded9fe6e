#include <nccl.h>

#include <map>

#include "backend/cuda/cuda_device.hpp"
#include "backend/cuda/gpus.hpp"
#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

void check_nccl(ncclResult_t status, const char* call) {
  if (status == ncclSuccess || status == ncclInProgress) return;
  throw failure("{} failed: {}. {}", call, ncclGetErrorString(status), ncclGetLastError(nullptr));
}

int version() {
  int code = 0;
  ncclGetVersion(&code);  // fails only for a null pointer
  return code;
}

/// Whether the first segments are one for each member of a line, in order, of one size and without gaps.
bool has_equal_parts(std::span<const Segment> segments, int members) {
  if (std::ssize(segments) < members) return false;
  const Segment& first = segments.front();
  for (int root = 0; root < members; ++root) {
    if (segments[root] != Segment{root, first.offset + root * first.bytes, first.bytes}) return false;
  }
  return true;
}

class NcclTransport final : public Transport {
 public:
  NcclTransport(const Communicator& comm, const WorkerMap& worker_map, const std::vector<Device*>& devices)
      : comm_(comm),
        first_(worker_map.starts.at(comm.rank())),
        everyone_{worker_map.workers(), 1, worker_map.workers()} {
    for (Device* device : devices) devices_.push_back(&dynamic_cast<CudaDevice&>(*device));
  }

  NcclTransport(const NcclTransport&) = delete;
  NcclTransport& operator=(const NcclTransport&) = delete;

  // Destroying a communicator can wait for other ranks, and aborting cannot. Nothing is in flight on any rank
  // after a call that succeeded, since each ends with the ranks agreeing.
  ~NcclTransport() override { abort(); }

  void connect(const Fiber& fiber) override {
    if (fiber.size == 1 || lines_.contains(fiber)) return;
    if (!lines_.contains(everyone_)) initialize();
    if (fiber == everyone_) return;
    const auto& parents = lines_.at(everyone_);
    auto& lines = lines_[fiber] = std::vector<ncclComm_t>(devices_.size());
    group("ncclCommSplit", parents, [&] {
      for (std::size_t i = 0; i < devices_.size(); ++i) {
        const int worker = first_ + int(i);
        const int color = worker < fiber.workers ? fiber.member(worker, 0) : NCCL_SPLIT_NOCOLOR;
        const UseGpu use(devices_[i]->gpu());
        check_nccl(ncclCommSplit(parents[i], color, fiber.place(worker), &lines[i], nullptr),
                   "ncclCommSplit");
      }
    });
    await_nonblocking(lines, "ncclCommSplit");
  }

  void disconnect(const Fiber& fiber) override {
    const auto comms = lines_.extract(fiber).mapped();
    group("ncclCommFinalize", comms, [&] {
      for (ncclComm_t comm : comms) {
        if (comm != nullptr) check_nccl(ncclCommFinalize(comm), "ncclCommFinalize");
      }
    });
    for (ncclComm_t comm : comms) {
      if (comm != nullptr) check_nccl(ncclCommDestroy(comm), "ncclCommDestroy");
    }
  }

  void broadcast(const Fiber& fiber, std::span<const CollectiveArgs> arguments) override {
    collective(
        "NCCL's broadcast", fiber, arguments,
        [](std::byte* all, std::byte* own, Index bytes, auto... where) {
          check_nccl(ncclAllGather(own, all, bytes, ncclUint8, where...), "ncclAllGather");
        },
        [](std::byte* data, Index bytes, auto... where) {
          check_nccl(ncclBroadcast(data, data, bytes, ncclUint8, where...), "ncclBroadcast");
        });
  }

  void reduce(const Fiber& fiber, Word word, std::span<const CollectiveArgs> arguments) override {
    const ncclDataType_t type = std::array{ncclFloat32, ncclFloat64, ncclUint64}.at(std::size_t(word));
    const Index unit = word == Word::f32 ? 4 : 8;
    collective(
        "NCCL's reduction", fiber, arguments,
        [&](std::byte* all, std::byte* own, Index bytes, auto... where) {
          check_nccl(ncclReduceScatter(all, own, bytes / unit, type, ncclSum, where...), "ncclReduceScatter");
        },
        [&](std::byte* data, Index bytes, auto... where) {
          check_nccl(ncclReduce(data, data, bytes / unit, type, ncclSum, where...), "ncclReduce");
        });
  }

  void exchange(std::span<const Message> outgoing, std::span<const Message> incoming) override {
    const auto& comms = lines_.at(everyone_);
    group("ncclSend and ncclRecv", comms, [&] {
      for (const auto& [at, to, data] : outgoing) {
        check_nccl(
            ncclSend(data.data(), data.size(), ncclUint8, to, comms.at(at.worker - first_), stream(at)),
            "ncclSend");
      }
      for (const auto& [at, from, data] : incoming) {
        check_nccl(
            ncclRecv(data.data(), data.size(), ncclUint8, from, comms.at(at.worker - first_), stream(at)),
            "ncclRecv");
      }
    });
  }

  void poll() override {
    for (const auto& [fiber, comms] : lines_) await_nonblocking(comms, "NCCL");
  }

  void abort() noexcept override {
    // Freeing one communicator waits for the kernels of the others, unless they are aborted as a group.
    const bool grouped =
        !lines_.empty() && version() >= NCCL_VERSION(2, 22, 0) && ncclGroupStart() == ncclSuccess;
    for (auto& [fiber, comms] : lines_) {
      for (ncclComm_t comm : comms) {
        if (comm != nullptr) ncclCommAbort(comm);
      }
    }
    if (grouped) ncclGroupEnd();
    lines_.clear();
  }

 private:
  void initialize() {
    ncclUniqueId id{};
    comm_.agree([&] {
      if (comm_.rank() == 0) check_nccl(ncclGetUniqueId(&id), "ncclGetUniqueId");
    });
    check_mpi(MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, comm_.get()), "MPI_Bcast");

    // A collective runs on multiprocessors that the GEMM could use. It is hidden, so it need not be fast.
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.maxCTAs = 8;
    auto& comms = lines_[everyone_] = std::vector<ncclComm_t>(devices_.size());
    group("ncclCommInitRank", comms, [&] {
      for (std::size_t i = 0; i < devices_.size(); ++i) {
        const UseGpu use(devices_[i]->gpu());
        check_nccl(ncclCommInitRankConfig(&comms[i], everyone_.size, id, first_ + int(i), &config),
                   "ncclCommInitRank");
      }
    });
  }

  /// Segments that have one root after another make one call `for_all`, and each of the rest one `for_one`.
  void collective(const char* name, const Fiber& fiber, std::span<const CollectiveArgs> arguments,
                  const auto& for_all, const auto& for_one) {
    const auto& comms = lines_.at(fiber);
    group(name, comms, [&] {
      for (auto [at, buffer, segments] : arguments) {
        ncclComm_t comm = comms.at(at.worker - first_);
        while (!segments.empty()) {
          const auto [root, offset, bytes] = segments.front();
          std::byte* data = buffer + offset;
          const bool all = has_equal_parts(segments, fiber.size);
          if (all) {
            for_all(data, data + fiber.place(at.worker) * bytes, bytes, comm, stream(at));
          } else {
            for_one(data, bytes, root, comm, stream(at));
          }
          segments = segments.subspan(all ? fiber.size : 1);
        }
      }
    });
  }

  /// One thread drives several GPUs, so their calls must be one group. It is closed even if a call fails, and
  /// its work is on the streams when this returns, also if NCCL_COMM_BLOCKING=0 is set.
  static void group(const char* name, const std::vector<ncclComm_t>& comms,
                    const std::function<void()>& calls) {
    check_nccl(ncclGroupStart(), "ncclGroupStart");
    try {
      calls();
    } catch (...) {
      ncclGroupEnd();
      throw;
    }
    check_nccl(ncclGroupEnd(), name);
    await_nonblocking(comms, name);
  }

  static void await_nonblocking(const std::vector<ncclComm_t>& comms, const char* name) {
    for (ncclComm_t comm : comms) {
      for (ncclResult_t state = ncclInProgress; comm != nullptr && state == ncclInProgress;) {
        check_nccl(ncclCommGetAsyncError(comm, &state), "ncclCommGetAsyncError");
        check_nccl(state, name);
      }
    }
  }

  [[nodiscard]] cudaStream_t stream(const Endpoint& at) const {
    return devices_.at(at.worker - first_)->stream(Queue::comm);
  }

  const Communicator& comm_;
  int first_;
  Fiber everyone_;
  std::vector<CudaDevice*> devices_;
  std::map<Fiber, std::vector<ncclComm_t>> lines_;  ///< one communicator per local worker; null if it is idle
};

}  // namespace

std::string nccl_version() {
  return fmt::format("{}.{}.{}", version() / 10000, version() / 100 % 100, version() % 100);
}

std::unique_ptr<Transport> make_nccl_transport(const Communicator& comm, const WorkerMap& worker_map,
                                               const std::vector<Device*>& devices) {
  return std::make_unique<NcclTransport>(comm, worker_map, devices);
}

}  // namespace gridgemm::detail
