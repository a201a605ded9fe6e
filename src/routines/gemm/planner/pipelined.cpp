#include "routines/gemm/planner/pipelined.hpp"

#include "routines/gemm/planner/search.hpp"

namespace gridgemm::detail {
namespace {

constexpr double seconds_to_set_up = 0.06;  // mostly for pinning a second ring

/// With two buffers each for the moving operand and for C, and a second staging, if they fit.
std::optional<PipelinedPlan> in_slabs(Problem problem, Index slabs, int workers, const Choices& choices,
                                      Machine machine) {
  const auto [m, n, k] = problem.shape;
  const bool of_rows = m != n ? m > n : problem.c.order == Order::row_major;
  Index& lines = of_rows ? problem.shape.m : problem.shape.n;
  if (lines < slabs * slabs) return std::nullopt;  // the last slab overlaps the one before
  lines = ceil_div(lines, slabs);
  if (!can_plan(problem, workers, choices, machine)) return std::nullopt;
  Plan plan = choose_plan(problem, workers, choices, machine);

  Footprint buffers{device_chunks * plan.chunk, (ring_chunks + bounce_chunks + check_chunks) * plan.chunk};
  for (Operand* operand : {&plan.a, &plan.b, &plan.c}) {
    if (operand->residence != Residence::device) return std::nullopt;
    const Index room = View::room(operand->layout.rows.most(), operand->layout.cols.most(), operand->order);
    buffers.device += (operand == (of_rows ? &plan.b : &plan.a) ? 1 : 2) * room * size_of(plan.type);
    operand->borrowed = true;
  }
  machine.memory -= buffers.device;
  machine.host_memory -= buffers.host;
  const auto found = retune(plan, choices, machine);
  return found ? std::optional(PipelinedPlan{found->plan, slabs, of_rows, buffers, machine}) : std::nullopt;
}

double seconds_of(const PipelinedPlan& plan, int workers) {
  const FilePhases exposed = predict_exposed(plan, workers);
  return exposed.read + double(plan.slabs) * predict(plan.slab, plan.machine).total + exposed.write;
}

}  // namespace

FilePhases predict_exposed(const PipelinedPlan& plan, int workers) {
  const FilePhases io = predict_file_phases(plan.slab, workers, plan.machine);
  const double reading = io.read * double(plan.lines()) / double(plan.slab.shape.m + plan.slab.shape.n);
  const double beyond_product =
      std::max(1 - predict(plan.slab, plan.machine).total / (reading + io.write), 0.0);
  const double others = double(plan.slabs - 1) * beyond_product;
  return {seconds_to_set_up + io.read + others * reading, 0, (1 + others) * io.write};
}

std::optional<PipelinedPlan> plan_pipelined(const Problem& problem, const Plan& whole, int workers,
                                            const Choices& choices, const Machine& machine) {
  // Each slab chooses its own moduli, so the bits would depend on the slabs.
  if (problem.gram || problem.in_slabs || choices.math == Math::reproducible || choices.moduli)
    return std::nullopt;
  const FilePhases io = predict_file_phases(whole, workers, machine);
  const Cost cost = predict(whole, machine);
  double least = 0.95 * (io.read + cost.total + io.verify + io.write);
  if (std::min(cost.compute, least - cost.compute) < seconds_to_set_up) return std::nullopt;

  std::optional<PipelinedPlan> best;
  for (const Index slabs : {4, 8, 16}) {
    const auto found = in_slabs(problem, slabs, workers, choices, machine);
    if (!found || seconds_of(*found, workers) >= least) continue;
    best = found;
    least = 0.99 * seconds_of(*found, workers);
  }
  return best;
}

}  // namespace gridgemm::detail
