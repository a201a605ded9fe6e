#include "runtime/worker.hpp"

namespace gridgemm::detail {
namespace {

SharedBuffer shared(Buffer buffer) {
  const auto owner = std::make_shared<Buffer>(std::move(buffer));
  return {{owner, owner->data()}, owner->bytes()};
}

}  // namespace

Worker::Worker(int number, std::unique_ptr<Device> device, Index memory_cap,
               std::shared_ptr<MemoryBudget> host_budget)
    : number_(number),
      device_(std::move(device)),
      budget_(std::make_shared<MemoryBudget>(memory_cap, "--memory")),
      host_budget_(std::move(host_budget)) {
  for (PinnedChunk& pinned_chunk : ring_) pinned_chunk.used = device_->make_event();
  for (auto& marker : markers_) marker = device_->make_event();
}

Buffer Worker::allocate(Residence where, Index bytes) {
  if (bytes == 0) return {};
  const bool pinned = where == Residence::host;
  auto reservation = (pinned ? host_budget_ : budget_)->reserve(bytes);
  return {std::move(reservation), pinned ? device_->allocate_pinned(bytes) : device_->allocate(bytes)};
}

void Worker::resize_scratch(Index bytes) {
  scratch_ = {};
  scratch_ = shared(allocate(Residence::device, bytes));
}

void Worker::resize_staging(Index chunk) {
  stages_ = {};
  pinned_ = {};
  chunk_ = chunk;
  stages_ = shared(allocate(Residence::device, device_chunks * chunk));
  pinned_ = allocate(Residence::host, (ring_chunks + bounce_chunks) * chunk);
  for (Index i = 0; i < ring_chunks; ++i) {
    ring_.at(i).data = pinned_.data() + i * chunk;
    ring_.at(i).afterwards = nullptr;
  }
}

Endpoint Worker::endpoint() const {
  return {
      number_, device_.get(), {pinned_.data() + ring_chunks * chunk_, std::size_t(bounce_chunks * chunk_)}};
}

std::vector<SharedBuffer> Worker::send_buffers() const {
  std::vector buffers{stages_, scratch_};
  std::erase_if(buffers, [](const SharedBuffer& buffer) { return buffer.bytes == 0; });
  return buffers;
}

Event& Worker::event(int number) {
  while (std::ssize(events_) <= number) events_.push_back(device_->make_event());
  return *events_[number];
}

}  // namespace gridgemm::detail
