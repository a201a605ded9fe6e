#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "bench/link_trials.hpp"
#include "gridgemm/outcome.hpp"

// What `gridgemm selftest` runs on each algorithm, and how it is judged.

namespace gridgemm::detail {

/// The fingerprint of the self-test's reproducible product, on any grid and back end. It changes only when
/// the bits of reproducible math do; tests/program/selftest_test.py derives it from an ordinary product.
inline constexpr std::string_view known_checksum = "41bf8e12d579abe4";

/// What one worker can do, which link use and efficiency are fractions of.
struct WorkerRates {
  double flops = 0;            ///< of the vendor's GEMM in f64
  std::optional<double> link;  ///< bytes per second; on several nodes, its share of the network
};

/// How a product went, or was predicted to go.
struct Pace {
  double seconds = 0;
  std::optional<double> link_use;  ///< absent for a lone worker
  double efficiency = 0;
};

struct AlgorithmTrial {
  Algorithm algorithm = Algorithm::stationary_c;
  bool skipped = false;  ///< as it needs more workers; the rest is then empty
  std::string checksum;
  Outcome timed;  ///< with its verdict
  Pace measured;
  Pace predicted;

  [[nodiscard]] bool checksum_ok() const { return checksum == known_checksum; }
  [[nodiscard]] bool check_ok() const { return timed.verdict.value().ok; }
};

/// Calibrates, and makes the context plan by the result. A link that calibration cannot measure gets its rate
/// from `links`. Collective.
void use_measured_rates(Context& context, const std::vector<LinkTrial>& links);

/// By the figures that the context plans with.
WorkerRates worker_rates(const Context& context);

/// Runs the reproducible product and the timed one on a grid of all workers. A wrong result is returned, and
/// not thrown. Collective.
AlgorithmTrial try_algorithm(Context& context, Algorithm algorithm);

/// Throws Status::check_failed on all ranks, naming each wrong checksum and failed check.
void require_right(const std::vector<AlgorithmTrial>& trials);

}  // namespace gridgemm::detail
