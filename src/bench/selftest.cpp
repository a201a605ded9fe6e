#include "bench/selftest.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "bench/benchmark.hpp"
#include "bench/calibration.hpp"
#include "check/fingerprint.hpp"
#include "driver/driver.hpp"
#include "driver/job.hpp"
#include "runtime/generate.hpp"

namespace gridgemm::detail {
namespace {

constexpr Type type = Type::f64;

/// The largest divisor of `count` that is at most its square root, or its cube root.
int divisor_up_to_root(int count, int degree) {
  int best = 1;
  for (int divisor = 2; std::pow(divisor, degree) <= count; ++divisor) {
    if (count % divisor == 0) best = divisor;
  }
  return best;
}

/// The most compact grid of its family. The planner's own choice could leave workers idle, or be one grid
/// under several names, and then links and reductions would go untried.
GridShape grid_for(Algorithm algorithm, int workers) {
  const int few = divisor_up_to_root(workers, 2);
  const int many = workers / few;
  if (algorithm == Algorithm::stationary_c) return {few, many, 1};
  if (algorithm == Algorithm::stationary_a) return {many, 1, few};
  if (algorithm == Algorithm::stationary_b) return {1, many, few};
  const int layers = divisor_up_to_root(workers, 3);
  if (layers == 1) return {1, 1, workers};
  const int rows = divisor_up_to_root(workers / layers, 2);
  return {rows, workers / layers / rows, layers};
}

/// Of A^T * B. All three matrices lie in strips of rows that suit no plan, so each is redistributed.
std::string reproducible_checksum(Context& context, Choices choices) {
  constexpr Shape shape{523, 467, 619};  // primes, so that the last tiles are ragged
  choices.math = Math::reproducible;
  choices.tile = 8;  // gives every worker of a large grid a part
  Team& team = context.team();
  const Residence where = context.options().memory ? Residence::host : Residence::device;
  const auto in_strips = [&](Index rows, Index cols) {
    const auto layout =
        Distribution::row_by_row(Axis::cyclic(rows, 7, team.size()), Axis::cyclic(cols, cols, 1));
    return Matrix::allocate(team, {layout, where}, type);
  };
  begin_job(team);
  const Matrix a = in_strips(shape.k, shape.m);
  const Matrix b = in_strips(shape.k, shape.n);
  const Matrix c = in_strips(shape.m, shape.n);
  context.reserve_staging();
  fill_random(team, a, {1});
  fill_random(team, b, {2});
  fill_random(team, c, {3});  // or reused memory could still hold the last algorithm's result

  const Operand planned{.residence = where};
  Multiplier multiplier = plan_job(context, {shape, type, planned, planned, planned}, choices);
  Driver driver(context, multiplier, false);
  driver.start({.a = a.transposed(), .b = b, .c = c});
  driver.finish();
  return fingerprint(team, c);
}

/// Doubles a square product until it lasts long enough to time, fails its check or outgrows memory. Sizing it
/// by the prediction instead could take hours on just the machine whose links are far slower than predicted.
Outcome timed_product(Context& context, const Choices& choices) {
  constexpr double long_enough = 0.05;
  std::optional<Outcome> last;
  for (Index side = 128 * std::lround(std::sqrt(context.team().size()));; side *= 2) {
    try {
      const Benchmark benchmark{.shape = {side, side, side},
                                .type = type,
                                .choices = choices,
                                .repeats = 3,
                                .seconds = 0,
                                .baseline = false};
      const BenchmarkOutcome result = run_benchmark(context, benchmark);
      if (result.ours.min >= long_enough || !result.outcome.verdict.value().ok) return result.outcome;
      last = result.outcome;
    } catch (const Error& error) {
      if (!last || !lacks_memory(error)) throw;
      return *last;
    }
  }
}

Pace pace_of(const Outcome& outcome, double seconds, const WorkerRates& rates) {
  Pace pace{.seconds = seconds,
            .efficiency = flops(outcome.shape, type) / seconds / (rates.flops * double(outcome.grid.size()))};
  if (rates.link) pace.link_use = double(outcome.bytes_received) / *rates.link / seconds;
  return pace;
}

/// The rate of the slowest link between two workers of one node, or of different nodes.
std::optional<double> slowest(const std::vector<LinkTrial>& links, const std::vector<WorkerInfo>& workers,
                              bool inside) {
  std::optional<double> least;
  for (const LinkTrial& link : links) {
    const auto [from, to] = link.route;
    if (from == Route::host || to == Route::host) continue;
    if ((workers.at(from).node == workers.at(to).node) == inside)
      least = std::min(least.value_or(link.rate), link.rate);
  }
  return least;
}

}  // namespace

void use_measured_rates(Context& context, const std::vector<LinkTrial>& links) {
  auto [machine, inside_measured, between_measured] = calibrate(context);
  const std::vector<WorkerInfo>& workers = context.description().workers;
  if (const auto rate = slowest(links, workers, true); rate && !inside_measured)
    machine.inside.bandwidth = *rate;
  if (const auto rate = slowest(links, workers, false); rate && !between_measured)
    machine.between.bandwidth = *rate * machine.workers_per_node;
  context.use_rates(machine);
}

WorkerRates worker_rates(const Context& context) {
  const Machine& machine = context.machine();
  WorkerRates rates{machine.flops.at(std::size_t(type))};
  if (context.description().nodes > 1) {
    rates.link = machine.between.bandwidth / machine.workers_per_node;
  } else if (context.team().size() > 1) {
    rates.link = machine.inside.bandwidth;
  }
  return rates;
}

AlgorithmTrial try_algorithm(Context& context, Algorithm algorithm) {
  const int workers = context.team().size();
  // On one worker all four are the same local product.
  if (workers == 1 && algorithm != Algorithm::stationary_c) return {.algorithm = algorithm, .skipped = true};
  const Choices choices{.grid = grid_for(algorithm, workers), .algorithm = algorithm};
  AlgorithmTrial trial{.algorithm = algorithm};
  trial.checksum = reproducible_checksum(context, choices);
  trial.timed = timed_product(context, choices);
  const WorkerRates rates = worker_rates(context);
  trial.measured = pace_of(trial.timed, trial.timed.seconds.multiply, rates);
  trial.predicted = pace_of(trial.timed, trial.timed.predicted_seconds, rates);
  return trial;
}

void require_right(const std::vector<AlgorithmTrial>& trials) {
  std::vector<std::string> faults;
  for (const AlgorithmTrial& trial : trials) {
    if (trial.skipped) continue;
    const std::string which =
        fmt::format("{} on a {} grid", name(trial.algorithm), to_string(trial.timed.grid));
    if (!trial.checksum_ok())
      faults.push_back(fmt::format("{} gave the checksum {}, not {}", which, trial.checksum, known_checksum));
    if (!trial.check_ok())
      faults.push_back(fmt::format("{} failed its check: {}", which, trial.timed.verdict.value().fault));
  }
  if (!faults.empty())
    throw Error(Status::check_failed, fmt::format("the self-test failed: {}", fmt::join(faults, "; ")), true);
}

}  // namespace gridgemm::detail
