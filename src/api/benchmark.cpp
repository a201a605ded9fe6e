#include "api/benchmark.hpp"

#include <algorithm>
#include <numeric>

#include "api/job.hpp"
#include "engine/executor.hpp"
#include "verify/check.hpp"
#include "verify/generate.hpp"

namespace gridgemm::detail {
namespace {

Timing summarize(std::vector<double> seconds) {
  std::ranges::sort(seconds);
  const std::size_t count = seconds.size();
  return {(seconds[(count - 1) / 2] + seconds[count / 2]) / 2, seconds.front(), seconds.back(), int(count)};
}

/// The workers on the first one's device.
Index sharers(const Context& context) {
  const auto& workers = context.description().workers;
  return std::ranges::count_if(workers, [&](const WorkerInfo& worker) {
    return worker.host == workers[0].host && worker.uuid == workers[0].uuid;
  });
}

/// One plain NN call of the vendor's GEMM, on the first worker's device. Its operands are a yardstick and no
/// part of our product, so they count against neither the caps nor the peak.
class Baseline {
 public:
  Baseline(Context& context, const Benchmark& benchmark, Index our_bytes) : team_(context.team()) {
    const auto [m, n, k] = benchmark.shape;
    const Index bytes = (m * k + k * n + m * n) * size_of(benchmark.type);
    team_.comm().agree([&, m = m, n = n, k = k] {
      Device& device = team_.workers().front().device();
      if (!benchmark.baseline || team_.comm().rank() != 0 ||
          bytes + our_bytes * sharers(context) > device.free_memory() / 10 * 9)
        return;
      const auto random = [&](Index rows, Index cols) {
        memory_.push_back(device.allocate(std::max<Index>(rows * cols, 1) * size_of(benchmark.type)));
        const View view = View::dense(memory_.back().get(), benchmark.type, rows, cols, Order::column_major);
        device.fill_random(Queue::compute, view, view.rows, view.cols,
                           {benchmark.seed + memory_.size(), benchmark.normal});
        return view;
      };
      operands_ = {random(m, k), random(k, n), random(m, n)};
    });
    available_ = team_.comm().max(std::ssize(memory_)) > 0;
  }

  /// What it leaves a worker short of its cap.
  [[nodiscard]] Index taken(const Context& context) const {
    const Device& device = team_.workers().front().device();

    const bool crowded = !memory_.empty() && !device.is_host();
    const Index left = device.free_memory() / sharers(context) - GiB;
    return team_.comm().max(crowded ? std::max<Index>(context.machine().memory - left, 0) : 0);
  }

  [[nodiscard]] bool available() const { return available_; }

  void run() {
    if (team_.comm().rank() != 0) return;
    const auto working = team_.expect_on_gpus(
        10 + flops({operands_[2].rows.count, operands_[2].cols.count, operands_[0].cols.count},
                   operands_[2].type) /
                 5e10);
    Worker& worker = team_.workers().front();
    worker.device().gemm(1, operands_[0], operands_[1], 0, operands_[2], Precision::vendor);
    worker.marker(Queue::compute).record(Queue::compute);
    team_.await(worker.marker(Queue::compute));
  }

 private:
  Team& team_;
  std::vector<Handle<std::byte*>> memory_;
  std::array<View, 3> operands_;
  bool available_ = false;
};

Operand stored_for(Op op, Type type, Residence residence) {
  return {
      {}, residence, op == Op::n ? Order::column_major : Order::row_major, op == Op::c && is_complex(type)};
}

}  // namespace

BenchmarkOutcome run_benchmark(Context& context, const Benchmark& benchmark) {
  Team& team = context.team();
  const Type type = benchmark.type;
  const Residence where = context.options().memory ? Residence::host : Residence::device;
  const Problem problem{benchmark.shape, type, stored_for(benchmark.op_a, type, where),
                        stored_for(benchmark.op_b, type, where), stored_for(Op::n, type, where)};
  // The baseline must leave room for our shares and half of our scratch. We then plan with what it does
  // leave.
  const Plan alone = plan_job(context, problem, benchmark.choices).plan();
  Baseline baseline(context, benchmark, footprint(alone).device - Geometry(alone).scratch_bytes() / 2);
  Multiplier multiplier = plan_job(context, problem, benchmark.choices, {.device = baseline.taken(context)});
  const Plan plan = multiplier.plan();
  multiplier.prepare();
  Product product{.a = Matrix::allocate(team, plan.a, type),
                  .b = Matrix::allocate(team, plan.b, type),
                  .c = Matrix::allocate(team, plan.c, type)};
  product.old_c = product.c;
  fill_random(team, product.a, {benchmark.seed, benchmark.normal});
  fill_random(team, product.b, {benchmark.seed + 1, benchmark.normal});

  const auto time_ours = [&] { return time_together(team.comm(), [&] { multiplier.run(product); }); };
  const auto total = [](const std::vector<double>& seconds) {
    return std::accumulate(seconds.begin(), seconds.end(), 0.0);
  };

  // The warm-up loads kernels and touches pages. C is then refilled, so that only a timed run can pass the
  // check.
  time_ours();
  check_product(team, product, multiplier.slack());

  const auto time_baseline = [&] { return time_together(team.comm(), [&] { baseline.run(); }); };
  if (baseline.available()) time_baseline();
  fill_random(team, product.c, {benchmark.seed + 2});

  constexpr std::size_t most_runs = 2000;
  std::vector<double> ours;
  std::vector<double> theirs;
  const auto wants_more = [&](const std::vector<double>& seconds) {
    return std::ssize(seconds) < std::max(benchmark.repeats, 1) ||
           (total(seconds) < benchmark.seconds && seconds.size() < most_runs);
  };
  while (wants_more(ours) || (baseline.available() && wants_more(theirs))) {
    if (baseline.available()) theirs.push_back(time_baseline());
    ours.push_back(time_ours());
  }

  BenchmarkOutcome result{measure(team, multiplier), summarize(ours)};
  Outcome& outcome = result.outcome;
  if (baseline.available()) result.baseline = summarize(theirs);
  outcome.seconds.multiply = result.ours.median;
  outcome.seconds.verify =
      time_together(team.comm(), [&] { outcome.verdict = check_product(team, product, multiplier.slack()); });

  // Stamps would show in the time of a small product, so they get a run of their own.
  double stamped = 0;
  const Outcome::Split split = split_of(team, [&] { stamped = time_ours(); });
  const double scale = result.ours.median / stamped;
  outcome.split = {scale * split.compute, scale * split.communication, scale * split.exposed_communication,
                   scale * split.exposed_io};
  return result;
}

}  // namespace gridgemm::detail
