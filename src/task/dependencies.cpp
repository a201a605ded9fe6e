#include "task/dependencies.hpp"

namespace gridgemm::detail {
namespace {

bool conflict(const BufferAccess& x, const BufferAccess& y) {
  return (x.writes || y.writes) && std::max(x.begin, y.begin) < std::min(x.end, y.end);
}

}  // namespace

Dependencies::Events Dependencies::add(const Task& task) {
  waits_.clear();
  if (task.accesses.empty()) return {};
  const auto queue = std::size_t(task.queue);
  await_conflicts(task);
  ++clocks_.at(queue).at(queue);

  const auto event = int(std::ranges::find(signals_, 0, &Signal::uses) - signals_.begin());
  if (event == std::ssize(signals_)) signals_.emplace_back();
  signals_[event] = {queue, clocks_.at(queue)};
  for (const BufferAccess& access : task.accesses) remember(access, event);
  return {waits_, event};
}

/// Of each queue, only the last task in the way matters, and not even that if another wait implies it.
void Dependencies::await_conflicts(const Task& task) {
  for (const BufferAccess& access : task.accesses) {
    if (access.buffer >= std::ssize(uses_)) uses_.resize(access.buffer + 1);
    for (const Use& use : uses_[access.buffer]) {
      if (conflict(use.access, access)) waits_.push_back(use.event);
    }
  }
  // A task that follows another has the later clock, so in this order it is met first.
  std::ranges::sort(waits_, std::greater{}, [&](int event) { return signals_[event].clock; });
  Clock& now = clocks_.at(std::size_t(task.queue));
  std::size_t kept = 0;
  for (const int event : waits_) {
    const auto& [queue, clock, uses] = signals_[event];
    if (clock.at(queue) <= now.at(queue)) continue;
    std::ranges::transform(now, clock, now.begin(), [](Index x, Index y) { return std::max(x, y); });
    waits_[kept++] = event;
  }
  waits_.resize(kept);
}

void Dependencies::remember(const BufferAccess& access, int event) {
  std::vector<Use>& uses = uses_[access.buffer];
  const auto alike = [&](const Use& use) {
    return use.access.writes == access.writes && signals_[use.event].queue == signals_[event].queue;
  };
  // Whatever would wait for these now waits for this task, which follows them.
  std::erase_if(uses, [&](const Use& use) {
    const bool replaced =
        (access.writes || alike(use)) && access.begin <= use.access.begin && use.access.end <= access.end;
    if (replaced) --signals_[use.event].uses;
    return replaced;
  });
  uses.push_back({access, event});
  ++signals_[event].uses;

  // A queue may go through a buffer in any number of parts. The second oldest then stands for the oldest too.
  constexpr int most_parts = 4;
  if (std::ranges::count_if(uses, alike) <= most_parts) return;
  const auto oldest = std::ranges::find_if(uses, alike);
  BufferAccess& next = std::find_if(oldest + 1, uses.end(), alike)->access;
  next.begin = std::min(next.begin, oldest->access.begin);
  next.end = std::max(next.end, oldest->access.end);
  --signals_[oldest->event].uses;
  uses.erase(oldest);
}

}  // namespace gridgemm::detail
