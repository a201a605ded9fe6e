#pragma once

#include <functional>

#include "backend/transport.hpp"
#include "layout/operand.hpp"
#include "model/staging.hpp"
#include "runtime/memory_budget.hpp"
#include "runtime/timeline.hpp"

namespace gridgemm::detail {

/// One of this rank's workers: its device, and the buffers and events that it keeps from product to product.
class Worker {
 public:
  /// A pinned chunk. It is free once its event is reached and what waits on that has been done.
  struct PinnedChunk {
    std::byte* data = nullptr;
    std::unique_ptr<Event> used;
    std::function<void()> afterwards;
  };

  Worker(int number, std::unique_ptr<Device> device, Index memory_cap,
         std::shared_ptr<MemoryBudget> host_budget);

  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] Device& device() const { return *device_; }
  [[nodiscard]] MemoryBudget& budget() const { return *budget_; }
  [[nodiscard]] Timeline& timeline() { return *timeline_; }

  /// `where` is the device or the host.
  Buffer allocate(Residence where, Index bytes);

  /// Replace the buffers, which must be idle. Zero frees them.
  void resize_scratch(Index bytes);
  void resize_staging(Index chunk);

  [[nodiscard]] std::byte* scratch() const { return scratch_.memory.get(); }

  /// The chunk of device memory that belongs to the load queue, or the store queue.
  [[nodiscard]] std::byte* stage(Queue queue) const {
    return stages_.memory.get() + (queue == Queue::load ? 0 : chunk_);
  }

  /// The pinned chunk that was used longest ago. Team::take_chunk waits until it is free.
  PinnedChunk& next_chunk() { return ring_.at(turns_++ % ring_.size()); }

  [[nodiscard]] Endpoint endpoint() const;

  /// The allocations that it sends from.
  [[nodiscard]] std::vector<SharedBuffer> send_buffers() const;

  /// The event of that number in a schedule; and one for any wait that does not outlast a call.
  Event& event(int number);
  Event& marker(Queue queue) { return *markers_.at(std::size_t(queue)); }

 private:
  int number_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<Timeline> timeline_ = std::make_unique<Timeline>(*device_);
  std::shared_ptr<MemoryBudget> budget_;
  std::shared_ptr<MemoryBudget> host_budget_;
  Index chunk_ = 0;
  SharedBuffer scratch_;
  SharedBuffer stages_;
  Buffer pinned_;
  std::array<PinnedChunk, ring_chunks> ring_;
  std::size_t turns_ = 0;
  std::vector<std::unique_ptr<Event>> events_;
  std::array<std::unique_ptr<Event>, all_queues.size()> markers_;
};

}  // namespace gridgemm::detail
