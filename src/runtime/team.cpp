#include "runtime/team.hpp"

namespace gridgemm::detail {
namespace {

/// Waits for the work that was issued before an error, since the caller may free its arrays on hearing of it.
void drain(Worker& worker) {
  try {
    for (const Queue queue : all_queues) {
      worker.marker(queue).record(queue);
      while (!worker.marker(queue).wait_for(1)) {
      }
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a device that has failed runs nothing more
  }
}

}  // namespace

Team::Team(Communicator comm, Members members, const MakeTransport& make_transport)
    : comm_(std::move(comm)),
      worker_map_{{0}},
      host_budget_(std::make_shared<MemoryBudget>(members.host_memory, "--host-memory")) {
  for (const std::string& count : comm_.all_gather(std::to_string(members.devices.size()))) {
    worker_map_.starts.push_back(worker_map_.starts.back() + std::stoi(count));
  }
  std::vector<Device*> devices;
  comm_.agree([&] {
    for (auto& device : members.devices) {
      device->report_to(comm_.monitor());
      devices.push_back(device.get());
      const int number = worker_map_.starts[comm_.rank()] + int(workers_.size());
      workers_.emplace_back(number, std::move(device), members.memory, host_budget_);
    }
  });
  comm_.agree([&] { transport_ = make_transport(comm_, worker_map_, devices); });
}

void Team::reserve(Index chunk, Index scratch_bytes) {
  if (chunk <= chunk_ && scratch_bytes <= scratch_bytes_) return;
  transport_->share({});
  try {
    comm_.agree([&] {
      for (Worker& worker : workers_) {
        if (chunk > chunk_) worker.resize_staging(chunk);
        if (scratch_bytes > scratch_bytes_) worker.resize_scratch(scratch_bytes);
      }
      if (chunk <= chunk_) return;
      host_scratch_ = {};
      host_scratch_.reservation = host_budget_->reserve(check_chunks * chunk);
      host_scratch_.memory = {
          new std::byte[check_chunks * chunk],
          std::default_delete<std::byte[]>()};  // NOLINT(modernize-avoid-c-arrays): untouched until used
    });
  } catch (...) {
    release();
    throw;
  }
  chunk_ = std::max(chunk_, chunk);
  scratch_bytes_ = std::max(scratch_bytes_, scratch_bytes);
  transport_->share(workers_.front().send_buffers());
}

void Team::release() {
  transport_->share({});
  for (Worker& worker : workers_) {
    worker.resize_scratch(0);
    worker.resize_staging(0);
    worker.device().trim();
  }
  host_scratch_ = {};
  chunk_ = 0;
  scratch_bytes_ = 0;
}

void Team::connect(const Fiber& fiber) {
  if (fiber.size == 1) return;
  if (const auto found = std::ranges::find(connected_, fiber); found != connected_.end()) {
    std::rotate(found, found + 1, connected_.end());
    return;
  }
  const auto connecting = expect_on_gpus(120);
  // The others are split from the fiber of all workers, so that one stays.
  const auto may_go = [&](const Fiber& other) { return other != Fiber{size(), 1, size()}; };
  if (may_go(fiber) && std::ranges::count_if(connected_, may_go) == most_fibers - 1) {
    const auto oldest = std::ranges::find_if(connected_, may_go);
    transport_->disconnect(*oldest);
    connected_.erase(oldest);
  }
  transport_->connect(fiber);
  connected_.push_back(fiber);

  if (!workers_.front().device().is_host()) run([&] { warm_up(fiber); });
  comm_.barrier();
}

// NCCL chooses an algorithm by a collective's kind and size, and connects and allocates for each on first
// use.
void Team::warm_up(const Fiber& fiber) {
  const auto arguments = [&](std::span<const Segment> segments) {
    std::vector<CollectiveArgs> all;
    for (const Worker& worker : workers_) {
      if (worker.number() < fiber.workers)
        all.push_back({worker.endpoint(), worker.stage(Queue::load), segments});
    }
    return all;
  };
  transport_->broadcast(fiber, arguments(std::array{Segment{0, 0, 256}}));
  for (const Index bytes : {smallest_chunk, std::min(chunk_, 8 * MiB)}) {
    const Index part = bytes / fiber.size / 16 * 16;
    std::vector<Segment> segments;
    for (int root = 0; part > 0 && root < fiber.size; ++root) segments.push_back({root, root * part, part});
    transport_->broadcast(fiber, arguments(segments));
    transport_->reduce(fiber, Word::f64, arguments(segments));
  }
}

void Team::await(Event& event) const {
  constexpr double poll_seconds = 0.02;
  const auto waiting = comm_.monitor()->wait();
  while (!event.wait_for(poll_seconds)) transport_->poll();
}

Worker::PinnedChunk& Team::take_chunk(Worker& worker) const {
  Worker::PinnedChunk& pinned_chunk = worker.next_chunk();
  await(*pinned_chunk.used);
  if (const auto afterwards = std::exchange(pinned_chunk.afterwards, nullptr)) afterwards();
  return pinned_chunk;
}

Handle<int> Team::on_lone_error(ErrorHandler handler) {
  error_handlers_.push_front(std::move(handler));
  return {0, [this, entry = error_handlers_.begin()](int /*unused*/) { error_handlers_.erase(entry); }};
}

Handle<Index> Team::expect_on_gpus(double seconds) const {
  return comm_.monitor()->expect(workers_.front().device().is_host() ? 0 : seconds);
}

Index Team::held_bytes() const {
  Index most = 0;
  for (const Worker& worker : workers_) most = std::max(most, worker.budget().used());
  return comm_.max(most - scratch_bytes_ - device_chunks * chunk_);
}

void Team::start(const std::function<void()>& issue) {
  abort_on_error([&] {
    issue();
    for (Worker& worker : workers_) {
      for (const Queue queue : all_queues) worker.marker(queue).record(queue);
    }
  });
}

void Team::finish() {
  abort_on_error([&] {
    for (Worker& worker : workers_) {
      for (Index i = 0; i < ring_chunks; ++i) take_chunk(worker);
      for (const Queue queue : all_queues) await(worker.marker(queue));
    }
  });
}

void Team::abort_on_error(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    for (const ErrorHandler& handler : error_handlers_) handler(error);
    transport_->abort();
    connected_.clear();  // after an error that all ranks share, the next product connects again
    for (Worker& worker : workers_) {
      drain(worker);
      for (Index i = 0; i < ring_chunks; ++i) worker.next_chunk().afterwards = nullptr;
    }
    throw;
  }
}

}  // namespace gridgemm::detail
