#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "core/index.hpp"

namespace gridgemm::detail {

/// What a rank's watchdog says of it, several times a second.
struct Heartbeat {
  Index beats = 0;  ///< these three are its ProgressMonitor's
  Index allowance = 0;
  bool waiting = false;
  bool failing = false;  ///< it is about to end the job
  bool done = false;
  std::array<char, 240> who{};  ///< its rank, host, devices and phase
};

/// Decides from some ranks' heartbeats whether the job has stalled. It knows neither MPI nor a clock.
class StallDetector {
 public:
  /// `who` names the rank until it has been heard.
  void expect(int rank, std::string who) { ranks_[rank].who = std::move(who); }
  void hear(int rank, const Heartbeat& heartbeat);
  void pass(double seconds);

  [[nodiscard]] bool all_done() const;

  /// A rank that has not been heard for that long: it is dead, stopped or cut off.
  [[nodiscard]] std::optional<std::string> silent(double seconds) const;

  /// If no rank has got on for that long beyond what any of them expects: the likeliest cause. That is one
  /// that is not just waiting, and then the one that stopped first.
  [[nodiscard]] std::optional<std::string> stuck(double seconds) const;

 private:
  struct Rank {
    std::string who;
    Heartbeat last;
    double silence = 0;
    double standstill = 0;
  };

  std::map<int, Rank> ranks_;
};

}  // namespace gridgemm::detail
