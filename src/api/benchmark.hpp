#pragma once

#include <cstdint>
#include <vector>

#include "api/context.hpp"
#include "gridgemm/outcome.hpp"

namespace gridgemm::detail {

/// op_a(A) * op_b(B) on random column-major operands that stay in memory.
struct Benchmark {
  Shape shape;
  Type type = Type::f64;
  Op op_a = Op::n;
  Op op_b = Op::n;
  Choices choices;
  std::uint64_t seed = 0;
  bool normal = false;   ///< normal values rather than uniform ones
  int repeats = 5;       ///< timed runs of each contender, at least
  double seconds = 2;    ///< and time given to each, at least
  bool baseline = true;  ///< also time one plain NN call of the vendor's GEMM, on the first worker's device
};

/// Seconds per product.
struct Timing {
  double median = 0;
  double min = 0;
  double max = 0;
  int runs = 0;
};

struct BenchmarkOutcome {
  Outcome outcome;  ///< seconds.multiply is the median; the last result is checked
  Timing ours;
  std::optional<Timing> baseline;  ///< absent when it was turned off or does not fit on one device
};

/// Warms up, then times us and the baseline in turns. Collective. A size that cannot run is thrown on all
/// ranks, and the context stays usable.
BenchmarkOutcome run_benchmark(Context& context, const Benchmark& benchmark);

}  // namespace gridgemm::detail
