#include "cli/watchdog/stall_detector.hpp"

#include <algorithm>

namespace gridgemm::detail {

void StallDetector::hear(int rank, const Heartbeat& heartbeat) {
  Rank& known = ranks_.at(rank);
  if (known.last.done) return;
  if (heartbeat.beats != known.last.beats || heartbeat.allowance != known.last.allowance)
    known.standstill = 0;
  known.silence = 0;
  known.last = heartbeat;
  known.who = heartbeat.who.data();
}

void StallDetector::pass(double seconds) {
  for (auto& [number, rank] : ranks_) {
    rank.silence += seconds;
    rank.standstill += seconds;
  }
}

bool StallDetector::all_done() const {
  return std::ranges::all_of(ranks_, [](const auto& entry) { return entry.second.last.done; });
}

std::optional<std::string> StallDetector::silent(double seconds) const {
  const Rank* longest = nullptr;
  for (const auto& [number, rank] : ranks_) {
    if (!rank.last.done && rank.silence >= (longest == nullptr ? seconds : longest->silence)) longest = &rank;
  }
  return longest == nullptr ? std::nullopt : std::optional(longest->who);
}

std::optional<std::string> StallDetector::stuck(double seconds) const {
  const auto suspicion = [](const Rank& rank) { return std::pair(!rank.last.waiting, rank.standstill); };
  const Rank* likeliest = nullptr;
  for (const auto& [number, rank] : ranks_) {
    if (rank.standstill < seconds + double(rank.last.allowance)) return std::nullopt;
    if (!rank.last.done && (likeliest == nullptr || suspicion(rank) > suspicion(*likeliest)))
      likeliest = &rank;
  }
  return likeliest == nullptr ? std::nullopt : std::optional(likeliest->who);
}

}  // namespace gridgemm::detail
