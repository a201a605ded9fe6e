#include "routines/gemm/planner/fixed_layouts.hpp"

#include "core/error.hpp"
#include "routines/gemm/limits.hpp"
#include "routines/gemm/planner/search.hpp"
#include "routines/syrk/triangle_blocks.hpp"

namespace gridgemm::detail {
namespace {

bool same_axis(const Axis& x, const Spread& x_spread, const Axis& y, const Spread& y_spread) {
  if (x.procs != y.procs) return false;
  for (int proc = 0; proc < x.procs; ++proc) {
    if (x.owned(proc) != y.owned(proc) || x_spread.offset(proc) != y_spread.offset(proc)) return false;
  }
  return true;
}

struct Arrangement {
  Grid grid;
  Shape tile;
};

/// The grids on which C, A or B could stay as it is.
std::vector<Arrangement> stationary_arrangements(const Problem& problem, int workers) {
  const Distribution& a = problem.a.layout;
  const Distribution& b = problem.b.layout;
  const Distribution& c = problem.c.layout;
  const auto line = [&](const Axis& axis, const Spread& spread) {
    return Fiber{axis.procs, axis.procs == 1 ? 1 : spread.offset(1), workers};
  };
  const Fiber none{1, 1, workers};
  const auto even = [](Index extent, int parts) { return std::max<Index>(ceil_div(extent, parts), 1); };
  const Index k_tile = a.cols.procs > 1 ? a.cols.tile : b.rows.tile;
  std::vector<Arrangement> result{
      {{line(c.rows, c.row_spread), line(c.cols, c.col_spread), none}, {c.rows.tile, c.cols.tile, k_tile}},
      {{line(a.rows, a.row_spread), none, line(a.cols, a.col_spread)},
       {a.rows.tile, even(problem.shape.n, a.cols.procs), k_tile}},
      {{none, line(b.cols, b.col_spread), line(b.rows, b.row_spread)},
       {1, b.cols.procs > 1 ? b.cols.tile : even(problem.shape.n, b.rows.procs), b.rows.tile}}};
  std::erase_if(result,
                [&](const Arrangement& x) { return Plan{.grid = x.grid}.grid_shape().size() != workers; });
  return result;
}

/// Seconds to move an operand into another layout: packed, sent and unpacked.
double redistributing_seconds(double bytes, int workers, const Machine& machine) {
  const Link link = link_along({workers, 1, workers}, machine);
  return 4 * bytes / machine.memory_bandwidth + bytes / link.bandwidth + workers * link.latency;
}

/// Borrows what lies as the plan wants it, at `furthest` or nearer, and copies the rest to `for_copies`.
/// Returns the seconds that the copies take, and the check's passes over what is not on the device.
double borrow(Plan& plan, const Problem& problem, Residence furthest, Residence for_copies, int passes,
              int workers, const Machine& machine) {
  double seconds = 0;
  for (const auto& [operand, given] :
       {std::pair{&plan.a, &problem.a}, {&plan.b, &problem.b}, {&plan.c, &problem.c}}) {
    const bool placed = given->loose || same_placement(operand->layout, given->layout);
    const auto bytes = double((given->loose ? operand : given)->layout.largest_share() * size_of(plan.type));
    const bool turned = operand->order != given->order;
    operand->borrowed = placed && !turned && given->residence <= furthest;
    operand->residence = operand->borrowed ? given->residence : for_copies;
    if (operand == &plan.b && problem.gram && b_is_a_view(plan.grid)) {
      operand->borrowed = true;
      operand->residence = plan.a.residence;
    } else {
      if (!placed) seconds += redistributing_seconds(bytes, workers, machine);
      if (turned) seconds += machine.launch + 2 * bytes / machine.memory_bandwidth;
      if (!operand->borrowed) seconds += streaming_seconds(given->residence, bytes, plan, machine);
    }
    seconds +=
        passes * (operand == &plan.b ? 2 : 1) * streaming_seconds(operand->residence, bytes, plan, machine);
  }
  return seconds;
}

}  // namespace

bool same_placement(const Distribution& x, const Distribution& y) {
  return x.base == y.base && same_axis(x.rows, x.row_spread, y.rows, y.row_spread) &&
         same_axis(x.cols, x.col_spread, y.cols, y.col_spread);
}

Plan plan_for_layouts(const Problem& problem, bool checked, int workers, const Choices& choices,
                      const Machine& machine) {
  Problem unbound = problem;
  unbound.from_files = true;  // so that it is found whatever the sizes
  const Plan free = choose_plan(unbound, workers, choices, machine);
  std::vector<Arrangement> arrangements = stationary_arrangements(problem, workers);
  arrangements.push_back({free.grid, free.tile()});

  std::optional<Candidate> best;
  const auto consider = [&](Plan plan, Residence furthest, Residence for_copies) {
    const double around = borrow(plan, problem, furthest, for_copies, checked ? 1 : 0, workers, machine);
    auto found = retune(plan, choices, machine);
    if (!found) return;
    found->score += around;
    if (problem.gram) score_as_gram(*found, machine);
    if (!best || found->score < best->score) best = found;
  };
  for (const auto& [grid, tile] : arrangements) {
    using enum Residence;
    Plan plan = free;
    plan.distribute(grid, tile);
    plan.chunk = general_chunk({machine.memory, machine.host_memory});
    for (const auto& [furthest, for_copies] : {std::pair{device, device}, {file, device}, {file, host}})
      consider(plan, furthest, for_copies);
    // One copy of X in the GEMM's fastest form saves packing it again for each strip.
    if (problem.gram && b_is_a_view(grid) && plan.a.order != Order::column_major && machine.other_forms < 1) {
      std::swap(plan.a.order, plan.b.order);
      for (const Residence furthest : {device, file}) consider(plan, furthest, device);
    }
  }
  if (!best && free.arithmetic.method == Method::residues &&
      !needs_residues(choices, problem.type, problem.shape.k))
    return plan_for_layouts(problem, checked, workers, {.math = Math::native}, machine);
  if (!best)
    throw out_of_memory(
        "there is not enough memory to bring the operands into layouts that can be multiplied");
  return best->plan;
}

}  // namespace gridgemm::detail
