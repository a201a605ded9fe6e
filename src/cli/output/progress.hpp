#pragma once

#include <map>
#include <string>

#include "gridgemm/outcome.hpp"

namespace gridgemm::detail {

const char* name(Phase phase);

/// Whether standard output ends on a terminal.
bool output_is_terminal();

/// Turns progress into text: a bar that redraws itself on a terminal, and now and then a line in a log.
class ProgressDisplay {
 public:
  explicit ProgressDisplay(bool terminal) : terminal_(terminal) {}

  /// What to print at `now`, in seconds on any clock. Mostly nothing.
  std::string update(Phase phase, double fraction, double now);

  /// What to print before any other text, to take the bar away.
  std::string clear();

 private:
  struct Sample {
    double time = 0;
    double fraction = 0;
  };

  bool terminal_;
  bool drawn_ = false;
  double printed_at_ = 0;
  std::map<Phase, Sample> starts_;
};

}  // namespace gridgemm::detail
