#pragma once

#include <cmath>
#include <list>

#include "platform/communicator.hpp"
#include "runtime/worker.hpp"

namespace gridgemm::detail {

/// Hears what fraction of some work is done. It may be empty.
using Progress = std::function<void(double)>;

/// Reports work that is the part [from, to) of a whole; empty if `whole` is.
inline Progress part_of(const Progress& whole, double from, double to) {
  if (!whole) return {};
  return [=](double done) { whole(std::lerp(from, to, done)); };
}

/// All workers, as one rank sees them: its own, and the means to reach the rest.
class Team {
 public:
  /// This rank's workers.
  struct Members {
    std::vector<std::unique_ptr<Device>> devices;
    Index memory = 0;       ///< cap for each
    Index host_memory = 0;  ///< cap for all together
  };
  using MakeTransport = std::function<std::unique_ptr<Transport>(const Communicator&, const WorkerMap&,
                                                                 const std::vector<Device*>&)>;

  Team(Communicator comm, Members members, const MakeTransport& make_transport);

  [[nodiscard]] const Communicator& comm() const { return comm_; }
  [[nodiscard]] int size() const { return worker_map_.workers(); }
  [[nodiscard]] std::vector<Worker>& workers() { return workers_; }
  [[nodiscard]] Transport& transport() const { return *transport_; }
  [[nodiscard]] MemoryBudget& host_budget() const { return *host_budget_; }
  [[nodiscard]] Index chunk() const { return chunk_; }
  [[nodiscard]] Index scratch_bytes() const { return scratch_bytes_; }

  /// `check_chunks` chunks of ordinary host memory, which come and go with the staging.
  [[nodiscard]] std::byte* host_scratch() const { return host_scratch_.data(); }

  // These three are collective, with the same arguments everywhere. They cost nothing when all is in place.

  /// Gives each worker at least this much staging and scratch.
  void reserve(Index chunk, Index scratch_bytes = 0);

  /// Frees that.
  void release();

  /// Sets up a fiber's lines and uses each once, since NCCL connects on first use. Needs staging. Beyond
  /// `most_fibers`, it displaces the one that was asked for longest ago.
  void connect(const Fiber& fiber);

  /// The most that matrices and the like take of a worker's cap, besides that. Collective.
  [[nodiscard]] Index held_bytes() const;

  /// A GPU that works cannot be told from one that is stuck, so work on it says how long it may take; see
  /// ProgressMonitor.
  [[nodiscard]] Handle<Index> expect_on_gpus(double seconds) const;

  /// Blocks the host until the event is reached, or the transport fails.
  void await(Event& event) const;

  /// A free pinned chunk of the worker's ring. The caller records its event after the work that uses it.
  Worker::PinnedChunk& take_chunk(Worker& worker) const;

  /// Issues work, and waits until all of this rank's queues are empty. If that throws, the transport is
  /// aborted: otherwise a collective that can never finish would hold up the unwinding.
  void run(const std::function<void()>& issue) {
    start(issue);
    finish();
  }

  /// Its two halves. Between them the team takes no other work.
  void start(const std::function<void()>& issue);
  void finish();

  /// While the result lives, run() tells `handler` of an error first, the latest handler before the others.
  /// Even aborting NCCL can wait for other ranks, so a program that will end the job anyway should do it
  /// there.
  using ErrorHandler = std::function<void(const std::exception&)>;
  [[nodiscard]] Handle<int> on_lone_error(ErrorHandler handler);

 private:
  void warm_up(const Fiber& fiber);
  void abort_on_error(const std::function<void()>& work);

  Communicator comm_;
  WorkerMap worker_map_;
  std::shared_ptr<MemoryBudget> host_budget_;
  std::vector<Worker> workers_;
  std::unique_ptr<Transport> transport_;
  Buffer host_scratch_;
  std::list<ErrorHandler> error_handlers_;
  std::vector<Fiber> connected_;  ///< in the order of their last use
  Index chunk_ = 0;
  Index scratch_bytes_ = 0;
};

}  // namespace gridgemm::detail
