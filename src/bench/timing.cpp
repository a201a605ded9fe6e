#include "bench/timing.hpp"

#include <algorithm>
#include <numeric>

#include "driver/job.hpp"

namespace gridgemm::detail {
namespace {

Timing summarize(std::vector<double> seconds, double flops) {
  std::ranges::sort(seconds);
  const std::size_t count = seconds.size();
  return {(seconds[(count - 1) / 2] + seconds[count / 2]) / 2, seconds.front(), seconds.back(), int(count),
          flops};
}

/// The workers on the first one's device.
Index sharers(const Context& context) {
  const auto& workers = context.description().workers;
  return std::ranges::count_if(workers, [&](const WorkerInfo& worker) {
    return worker.host == workers[0].host && worker.uuid == workers[0].uuid;
  });
}

}  // namespace

Baseline::Baseline(Context& context, const Benchmark& benchmark, Index our_bytes)
    : context_(context),
      shape_(benchmark.shape),
      type_(benchmark.type),
      calls_(benchmark.batching.pages.value_or(1)) {
  if (const Shared shared = benchmark.batching.shared; shared != Shared::neither)
    (shared == Shared::a ? shape_.n : shape_.m) *= std::exchange(calls_, 1);

  Team& team = context.team();
  team.comm().agree([&] {
    const auto [m, n, k] = shape_;
    const Index bytes = calls_ * (m * k + k * n + m * n) * size_of(type_);
    Device& device = team.workers().front().device();
    if (!benchmark.baseline || !benchmark.batching.plain() || team.comm().rank() != 0 ||
        bytes + our_bytes * sharers(context) > device.free_memory() / 10 * 9)
      return;
    const auto random = [&](Index rows, Index cols) {
      memory_.push_back(device.allocate(std::max<Index>(calls_ * rows * cols, 1) * size_of(type_)));
      const View view = View::dense(memory_.back().get(), type_, rows, calls_ * cols, Order::column_major);
      device.fill_random(Queue::compute, view, view.rows, view.cols,
                         {benchmark.seed + memory_.size(), benchmark.normal});
      return view;
    };
    operands_ = {random(m, k), random(k, n), random(m, n)};
  });
  available_ = team.comm().max(std::ssize(memory_)) > 0;
}

Index Baseline::taken() const {
  const Device& device = context_.team().workers().front().device();
  const bool crowded = !memory_.empty() && !device.is_host();
  const Index left = device.free_memory() / sharers(context_) - GiB;
  return context_.comm().max(crowded ? std::max<Index>(context_.machine().memory - left, 0) : 0);
}

Contender Baseline::contender() const {
  const double work = double(calls_) * flops(shape_, type_);
  const auto run = [this, work] {
    Team& team = context_.team();
    if (team.comm().rank() != 0) return;
    const auto working = team.expect_on_gpus(10 + work / 5e10 + double(calls_) * 1e-4);
    Worker& worker = team.workers().front();
    for (Index call = 0; call < calls_; ++call) {
      const auto page = [&](const View& all, Index cols) {
        return all.select(all.rows, Runs::range(call * cols, cols));
      };
      worker.device().gemm(1, page(operands_[0], shape_.k), page(operands_[1], shape_.n), 0,
                           page(operands_[2], shape_.n), Precision::vendor);
    }
    worker.marker(Queue::compute).record(Queue::compute);
    team.await(worker.marker(Queue::compute));
  };
  return {run, work};
}

BenchmarkOutcome time_in_turns(Team& team, const Benchmark& benchmark, const Contender& ours,
                               const Baseline& baseline) {
  constexpr std::size_t most_runs = 2000;
  const auto wants_more = [&](const std::vector<double>& seconds) {
    return std::ssize(seconds) < std::max(benchmark.repeats, 1) ||
           (std::accumulate(seconds.begin(), seconds.end(), 0.0) < benchmark.seconds &&
            seconds.size() < most_runs);
  };
  const Contender theirs = baseline.contender();
  if (baseline.available()) time_together(team.comm(), theirs.run);

  std::vector<double> our_seconds;
  std::vector<double> their_seconds;
  while (wants_more(our_seconds) || (baseline.available() && wants_more(their_seconds))) {
    if (baseline.available()) their_seconds.push_back(time_together(team.comm(), theirs.run));
    our_seconds.push_back(time_together(team.comm(), ours.run));
  }
  BenchmarkOutcome result{.ours = summarize(our_seconds, ours.flops)};
  if (baseline.available()) result.baseline = summarize(their_seconds, theirs.flops);
  return result;
}

Outcome::Split split_of_median(Team& team, const Contender& ours, const Timing& timing) {
  double stamped = 0;
  const Outcome::Split split = split_of(team, [&] { stamped = time_together(team.comm(), ours.run); });
  const double scale = timing.median / stamped;
  return {scale * split.compute, scale * split.communication, scale * split.exposed_communication,
          scale * split.exposed_io};
}

}  // namespace gridgemm::detail
