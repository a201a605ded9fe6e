#pragma once

#include "bench/benchmark.hpp"
#include "runtime/team.hpp"

// How a benchmark sets us against the vendor's GEMM. All of it is collective.

namespace gridgemm::detail {

struct Contender {
  std::function<void()> run;  ///< returns when the result is there
  double flops = 0;
};

/// Plain NN calls of the vendor's GEMM, on the first worker's device: one for each page, or one in all where
/// an operand is shared. Its operands are a yardstick and no part of our product, so they count against
/// neither the caps nor the peak.
class Baseline {
 public:
  /// It is not available unless it leaves each worker `our_bytes`.
  Baseline(Context& context, const Benchmark& benchmark, Index our_bytes);

  [[nodiscard]] bool available() const { return available_; }

  /// What it leaves a worker short of its cap.
  [[nodiscard]] Index taken() const;

  [[nodiscard]] Contender contender() const;

 private:
  Context& context_;
  Shape shape_;  ///< of one call
  Type type_;
  Index calls_;
  std::vector<Handle<std::byte*>> memory_;
  std::array<View, 3> operands_;  ///< with the calls' matrices side by side
  bool available_ = false;
};

/// Warms the baseline up, and times both. The outcome is left empty.
BenchmarkOutcome time_in_turns(Team& team, const Benchmark& benchmark, const Contender& ours,
                               const Baseline& baseline);

/// Where the median's time went. Stamps would show in the time of a small product, so they get a run of their
/// own.
Outcome::Split split_of_median(Team& team, const Contender& ours, const Timing& timing);

}  // namespace gridgemm::detail
