#pragma once

#include <cstdint>
#include <vector>

#include "driver/context.hpp"
#include "gridgemm/outcome.hpp"

namespace gridgemm::detail {

enum class Shared { neither, a, b };

/// What makes a benchmark a batch, whose stacks are row-major, as in files.
struct Batching {
  std::optional<Index> pages;
  Shared shared = Shared::neither;  ///< the operand that has one page
  bool gram = false;                ///< B is A, and one of them is transposed
  bool no_b = false;
  std::optional<double> inner;         ///< the fraction of each page's k that is kept
  std::optional<double> rows;          ///< likewise, of m
  Reduction reduce = Reduction::none;  ///< of the product less a vector
  bool group = false;                  ///< of Benchmark::members, each whole on one worker

  [[nodiscard]] bool any() const { return *this != Batching{}; }

  /// Whether the vendor's GEMM can do the same.
  [[nodiscard]] bool plain() const { return !inner && !rows && reduce == Reduction::none && !group; }
  bool operator==(const Batching&) const = default;
};

/// op_a(A) * op_b(B) on random operands that stay in memory. They are column-major, unless it is a batch.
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
  Batching batching;
  std::vector<Shape> members;  ///< of a group; `shape` is the largest
};

/// Seconds per product, or per batch.
struct Timing {
  double median = 0;
  double min = 0;
  double max = 0;
  int runs = 0;
  double flops = 0;  ///< in each, without those of dropped rows and columns

  [[nodiscard]] double tflops() const { return median > 0 ? flops / median / 1e12 : 0; }
};

struct BenchmarkOutcome {
  Outcome outcome;  ///< seconds.multiply is the median; the last result is checked
  Timing ours;
  /// Absent when it was turned off, does not fit on one device, or cannot do the work.
  std::optional<Timing> baseline;
};

/// Warms up, then times us and the baseline in turns. Collective. A size that cannot run is thrown on all
/// ranks, and the context stays usable.
BenchmarkOutcome run_benchmark(Context& context, const Benchmark& benchmark);

/// What that does for a batch. A check that fails is thrown.
BenchmarkOutcome run_batch_benchmark(Context& context, const Benchmark& benchmark);

}  // namespace gridgemm::detail
