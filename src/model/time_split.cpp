#include "model/time_split.hpp"

#include <algorithm>
#include <tuple>

namespace gridgemm::detail {

void SplitCounter::count_until(double horizon) {
  std::vector<std::tuple<double, int, Queue>> edges;
  for (Span& span : open_) {
    if (span.start >= horizon) continue;
    edges.emplace_back(span.start, 1, span.queue);
    span.start = std::min(span.end, horizon);
    edges.emplace_back(span.start, -1, span.queue);
  }
  std::erase_if(open_, [&](const Span& span) { return span.end <= horizon; });
  std::sort(edges.begin(), edges.end());

  std::array<int, all_queues.size()> running{};
  const auto busy = [&](Queue queue) { return running.at(std::size_t(queue)) > 0; };
  for (double last = 0; const auto& [time, change, queue] : edges) {
    const double seconds = time - last;
    if (busy(Queue::comm)) split_.communication += seconds;
    if (busy(Queue::compute)) {
      split_.compute += seconds;
    } else if (busy(Queue::comm)) {
      split_.exposed_communication += seconds;
    } else if (busy(Queue::load) || busy(Queue::store)) {
      split_.exposed_io += seconds;
    }
    running.at(std::size_t(queue)) += change;
    last = time;
  }
}

}  // namespace gridgemm::detail
