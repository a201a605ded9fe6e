#include "driver/job.hpp"

#include <cmath>

#include "check/freivalds.hpp"
#include "core/clock.hpp"
#include "routines/syrk/triangle_blocks.hpp"

namespace gridgemm::detail {
namespace {

std::string why_native(const Plan& plan, const Choices& choices) {
  if (plan.arithmetic.method != Method::native || choices.math == Math::native) return "";
  if (choices.math == Math::fast) return "residues would be no quicker for this product, memory and hardware";
  return std::string(name(choices.math)) + " needs a GPU of compute capability 8.0 or later";
}

void keep_larger(Outcome::Memory& total, const Outcome::Memory& part) {
  total = {std::max(total.planned, part.planned), std::max(total.peak, part.peak)};
}

}  // namespace

void begin_job(Team& team) {
  team.release();
  team.host_budget().reset_peak();
  for (Worker& worker : team.workers()) worker.budget().reset_peak();
}

Multiplier plan_job(Context& context, const Problem& problem, const Choices& choices,
                    const Footprint& taken) {
  Team& team = context.team();
  begin_job(team);
  Machine machine = context.machine();
  machine.memory -= taken.device + team.held_bytes();
  machine.host_memory -= ceil_div(taken.host, team.comm().min(std::ssize(team.workers())));
  return {team, machine, problem, choices};
}

Outcome describe_plan(const Plan& plan, const Choices& choices, const Machine& machine) {
  const bool native = plan.arithmetic.method == Method::native;
  const Geometry geometry(plan);
  const Footprint bytes = footprint(plan, geometry);
  return {.shape = plan.shape,
          .type = plan.type,
          .math = std::string(name(native ? Math::native : choices.math)),
          .math_reason = why_native(plan, choices),
          .moduli = plan.arithmetic.moduli,
          .algorithm = std::string(name(algorithm_of(plan.grid_shape(), choices))),
          .grid = plan.grid_shape(),
          .tile = plan.tile(),
          .block_rows = geometry.rows,
          .block_cols = geometry.cols,
          .panel = geometry.width,
          .lookahead = plan.lookahead,
          .residence = {std::string(name(plan.a.residence)), std::string(name(plan.b.residence)),
                        std::string(name(plan.c.residence))},
          .predicted_seconds = predict(plan, geometry, machine).total,
          .memory = {bytes.device},
          .host_memory = {bytes.host * machine.workers_per_rank}};
}

Outcome describe_gram(const Plan& plan, const std::optional<Plan>& stretch, const Choices& choices,
                      const Machine& machine) {
  const Plan& running = stretch ? *stretch : plan;
  Outcome outcome = describe_plan(running, choices, machine);
  outcome.gram = true;
  outcome.predicted_seconds = TriangleBlocks(running, machine).seconds();
  if (!stretch) return outcome;
  outcome.shape = plan.shape;
  outcome.residence.a = outcome.residence.b = name(Residence::file);
  const auto bytes = double(plan.a.layout.largest_share() * size_of(plan.type));
  outcome.predicted_seconds = outcome.predicted_seconds * double(ceil_div(plan.shape.k, stretch->shape.k)) +
                              streaming_seconds(Residence::file, bytes, plan, machine);
  return outcome;
}

Outcome measure(Team& team, const Multiplier& multiplier) {
  Outcome outcome = multiplier.outcome();
  outcome.bytes_received = team.comm().max(outcome.bytes_received);
  measure_peaks(team, outcome);
  return outcome;
}

void measure_peaks(Team& team, Outcome& outcome) {
  Index peak = 0;
  for (const Worker& worker : team.workers()) peak = std::max(peak, worker.budget().peak());
  outcome.memory.peak = team.comm().max(peak);
  outcome.host_memory.peak = team.comm().max(team.host_budget().peak());
}

void merge_outcomes(Outcome& total, const Outcome& part, double weight) {
  using Seconds = Outcome::Seconds;
  using Split = Outcome::Split;
  for (const auto phase : {&Seconds::read, &Seconds::multiply, &Seconds::verify, &Seconds::write})
    total.seconds.*phase += part.seconds.*phase;
  for (const auto use :
       {&Split::compute, &Split::communication, &Split::exposed_communication, &Split::exposed_io})
    total.split.*use += part.split.*use;
  total.predicted_seconds += part.predicted_seconds;
  total.bytes_received += part.bytes_received;
  // Beside a part that multiplied residues, a native one counts as having fallen back.
  const auto fallback = [&](const Outcome& x) {
    return x.moduli == 0 && total.moduli + part.moduli > 0 ? 1 : x.fallback_fraction;
  };
  total.fallback_fraction = std::lerp(fallback(total), fallback(part), weight);
  if (total.moduli == 0 && part.moduli > 0) {
    total.math = part.math;
    total.math_reason = part.math_reason;
  }
  total.moduli = std::max(total.moduli, part.moduli);
  total.passes = std::max(total.passes, part.passes);
  total.gram = total.gram && part.gram;
  keep_larger(total.memory, part.memory);
  keep_larger(total.host_memory, part.host_memory);
  if (total.verdict && part.verdict) keep_worse(*total.verdict, *part.verdict);
}

void require_ok(const Verdict& verdict, std::string_view consequence) {
  if (!verdict.ok)
    throw Error(Status::check_failed, fmt::format("the check failed{}: {}", consequence, verdict.fault),
                true);
}

Outcome::Split split_of(Team& team, const std::function<void()>& work) {
  struct Total {
    std::array<double, 5> parts{};  ///< a Split's, and the workers that had work
    void merge(const Total& other) {
      for (std::size_t i = 0; i < parts.size(); ++i) parts.at(i) += other.parts.at(i);
    }
  } total;
  for (Worker& worker : team.workers()) worker.timeline().start();
  const Handle<int> also_on_errors(0, [&](int /*unused*/) {
    for (Worker& worker : team.workers()) worker.timeline().abandon();
  });
  work();
  for (Worker& worker : team.workers()) {
    const auto [compute, communication, exposed, io] = worker.timeline().stop();
    total.merge({{compute, communication, exposed, io, compute > 0 ? 1.0 : 0.0}});
  }
  team.comm().merge(std::span(&total, 1));
  const auto mean = [&](std::size_t i) { return total.parts.at(i) / std::max(total.parts.back(), 1.0); };
  return {mean(0), mean(1), mean(2), mean(3)};
}

double time_together(const Communicator& comm, const std::function<void()>& work) {
  comm.barrier();
  const Stopwatch watch;
  work();
  return comm.max(watch.seconds());
}

}  // namespace gridgemm::detail
