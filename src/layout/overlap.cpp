#include "layout/overlap.hpp"

#include <numeric>

namespace gridgemm::detail {

Overlap::Overlap(const Runs& mine, const Runs& theirs) : mine_(mine), theirs_(theirs) {
  for (Index run = 0; (run = next_run()) > 0; position_ += run) count_ += run;
  passed_ = count_;
}

void Overlap::list(Index from, Index length, Index* positions) {
  if (from < passed_) position_ = passed_ = 0;
  while (passed_ < from + length) {
    const Index run = std::min(next_run(), (passed_ < from ? from : from + length) - passed_);
    if (passed_ >= from)
      std::iota(positions + (passed_ - from), positions + (passed_ - from + run), position_);
    position_ += run;
    passed_ += run;
  }
}

Index Overlap::next_run() {
  while (position_ < mine_.count) {
    const Index other = theirs_.count_below(mine_[position_]);
    if (other == theirs_.count) break;
    if (theirs_[other] == mine_[position_])
      return std::min(mine_.run_from(position_), theirs_.run_from(other));
    position_ = mine_.count_below(theirs_[other]);
  }
  return 0;
}

}  // namespace gridgemm::detail
