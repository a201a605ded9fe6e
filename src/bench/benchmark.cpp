#include "bench/benchmark.hpp"

#include "bench/timing.hpp"
#include "driver/driver.hpp"
#include "driver/job.hpp"
#include "runtime/generate.hpp"

namespace gridgemm::detail {
namespace {

Operand stored_for(Op op, Type type, Residence residence) {
  return {
      {}, residence, op == Op::n ? Order::column_major : Order::row_major, op == Op::c && is_complex(type)};
}

}  // namespace

BenchmarkOutcome run_benchmark(Context& context, const Benchmark& benchmark) {
  if (benchmark.batching.any()) return run_batch_benchmark(context, benchmark);
  Team& team = context.team();
  const Type type = benchmark.type;
  const Residence where = context.options().memory ? Residence::host : Residence::device;
  const Problem problem{benchmark.shape, type, stored_for(benchmark.op_a, type, where),
                        stored_for(benchmark.op_b, type, where), stored_for(Op::n, type, where)};
  // The baseline must leave room for our shares and half of our scratch. We then plan with what it does
  // leave.
  const Plan alone = plan_job(context, problem, benchmark.choices).plan();
  Baseline baseline(context, benchmark, footprint(alone).device - Geometry(alone).scratch_bytes() / 2);
  Multiplier multiplier = plan_job(context, problem, benchmark.choices, {.device = baseline.taken()});
  Driver driver(context, multiplier, true);
  const Product& product = driver.allocate();
  fill_random(team, product.a, {benchmark.seed, benchmark.normal});
  fill_random(team, product.b, {benchmark.seed + 1, benchmark.normal});

  // The warm-up loads kernels and touches pages. C is then refilled, so that only a timed run can pass the
  // check.
  const Contender ours{[&] { driver.multiply(); }, flops(benchmark.shape, type)};
  ours.run();
  driver.check();
  fill_random(team, product.c, {benchmark.seed + 2});

  BenchmarkOutcome result = time_in_turns(team, benchmark, ours, baseline);
  Outcome& outcome = result.outcome = measure(team, multiplier);
  outcome.seconds.multiply = result.ours.median;
  outcome.seconds.verify = time_together(team.comm(), [&] { outcome.verdict = driver.check(); });
  outcome.split = split_of_median(team, ours, result.ours);
  return result;
}

}  // namespace gridgemm::detail
