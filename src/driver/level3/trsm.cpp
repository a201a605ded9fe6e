// TRMM and TRSM.

#include <cmath>

#include "check/triangular_check.hpp"
#include "driver/copy.hpp"
#include "driver/level3/subproducts.hpp"
#include "driver/plan_cache.hpp"
#include "routines/gemm/limits.hpp"
#include "routines/gemm/planner/fixed_layouts.hpp"
#include "routines/trsm/run.hpp"

namespace gridgemm::detail {
namespace {

bool on_host(const Subproducts& parts) { return parts.context.team().workers().front().device().is_host(); }

/// That of B, if it will do and is even.
Distribution by_columns(const Distribution& b, int workers) {
  const Index even = ceil_div(b.cols.extent, workers);
  const Axis all_rows = Axis::cyclic(b.rows.extent, b.rows.extent, 1);
  if (b.rows.procs == 1 && 8 * b.cols.most() <= 9 * even)
    return {all_rows, b.cols, b.row_spread, b.col_spread, b.base};
  return Distribution::row_by_row(all_rows, Axis::cyclic(b.cols.extent, even, workers));
}

/// Halves T while the rectangle between the halves is better done by the driver, which brings it the Ozaki
/// scheme and a choice of grids. The blocks that are left on the diagonal run as the schedule of
/// routines/trsm.
class BlockSubstitution {
 public:
  BlockSubstitution(Subproducts& parts, const kernels::Triangular& what, Matrix t, Matrix x)
      : parts_(parts),
        what_(what),
        t_(std::move(t)),
        x_(std::move(x)),
        workers_(parts.context.team().size()) {}

  Slack run(const Runs& lines) {
    const bool fixed = needs_residues(parts_.choices, x_.type(), lines.count);
    if (lines.count <= smallest) return run_schedule(lines);
    const Index cut =
        fixed ? round_up(lines.count / 2, smallest) : halves_of(t_.sub(lines, lines).layout().rows)[0].count;
    const Halves halves = Halves::of(lines, cut, what_.triangle);
    const Product update{
        what_.solves ? -1 : 1,      t_.sub(halves.target, halves.source), x_.row_range(halves.source), 1, {},
        x_.row_range(halves.target)};
    if (!fixed && !gains_from_driver(update) && plan_for(lines).panel >= smallest) return run_schedule(lines);

    Slack of_source;
    Slack of_target;
    const auto add = [](Slack& total, const Slack& part) { total = combined(total, part, true); };
    halves.in_order(
        what_.solves,
        [&](const Runs& half) { add(half == halves.source ? of_source : of_target, run(half)); },
        [&] { add(of_target, parts_.multiply(update, false)); });
    return combined(of_source, of_target, false);
  }

 private:
  static constexpr Index smallest = kernels::Substitution::largest_side;

  [[nodiscard]] bool gains_from_driver(const Product& update) const {
    if (update.a.rows() < 1024) return false;
    // Elements that a worker receives. The schedule brings it the whole rectangle. A plan brings it less of
    // that, but also parts of X.
    const auto side = double(update.a.rows());
    const double of_x = side * double(x_.cols());
    const double planned =
        std::min((side * side + of_x) / std::sqrt(workers_), 2 * of_x) + 3 * of_x / workers_;
    if (workers_ > 1 && 2 * planned < side * side) return true;
    if (parts_.choices.math == Math::native) return false;
    return parts_.context.plans().plan(update, parts_.choices, false, false).multiplier.outcome().math !=
           name(Math::native);
  }

  /// Nothing hides the first panel's transfer, so several workers take several panels.
  [[nodiscard]] TriangularPlan plan_for(const Runs& lines) const {
    const Index widest = std::min<Index>(
        on_host(parts_) ? 256 : 2048, workers_ > 1 ? round_up(ceil_div(lines.count, 8), 256) : lines.count);
    TriangularPlan plan{
        t_.sub(lines, lines).layout(), t_.order(), t_.type(), what_.triangle, what_.solves, workers_,
        std::min(widest, lines.count)};
    while (lines.count > smallest && plan.panel > 1 && plan.scratch_bytes() > parts_.panel_bytes())
      plan.panel /= 2;
    return plan;
  }

  Slack run_schedule(const Runs& lines) {
    const TriangularPlan plan = plan_for(lines);
    const double operations = flops(Level3::trsm, {lines.count, x_.cols(), lines.count}, x_.type());
    Team& team = parts_.team(plan.scratch_bytes());
    constexpr double slowest_gpu = 1e10;
    const auto working = team.expect_on_gpus(10 + operations / slowest_gpu);
    const Index received = run_triangular(team, plan, what_, t_.sub(lines, lines), x_.row_range(lines));
    parts_.count({.algorithm = std::string(name(Algorithm::stationary_c)),
                  .grid = {1, workers_, 1},
                  .panel = plan.panel,
                  .lookahead = 1,
                  .bytes_received = team.comm().max(received)},
                 operations);
    return {.depth = std::min(lines.count, 2 * plan.panel + plan.steps())};
  }

  Subproducts& parts_;
  kernels::Triangular what_;
  Matrix t_;
  Matrix x_;
  int workers_;
};

void scale_shares(Team& team, Scalar alpha, const Matrix& matrix) {
  team.run([&] {
    for (std::size_t i = 0; Worker & worker : team.workers())
      worker.device().scale(Queue::load, matrix.shares()[i++], alpha);
  });
}

/// Residues that have no fallback would need many moduli for the rows that have few terms. On a CPU, packing
/// B costs more than the small diagonal blocks do.
bool suits_one_product(const Subproducts& parts, const Matrix& b, const Distribution& whole_columns) {
  return !needs_residues(parts.choices, b.type(), b.rows()) && parts.has_room(1, b.layout()) &&
         !(on_host(parts) && same_placement(b.layout(), whole_columns));
}

/// TRMM as one product that leaves out most of T's zeros. It does nothing, and returns false, if one of the
/// others may have met a NaN or an infinity in B. The longest row of T meets all of those.
bool multiply_by_triangle(Subproducts& parts, Scalar alpha, const Matrix& t, Triangle triangle,
                          const Matrix& b) {
  const Matrix x = parts.temporary_like(b);
  const Slack slack = parts.multiply({alpha, t, b, 0, {}, x}, false);
  const Runs longest = Runs::range(triangle == Triangle::lower ? x.rows() - 1 : 0, 1);
  if (!is_finite(parts.team(), x.row_range(longest))) return false;
  if (parts.check) parts.require(check_trmm(parts.team(), alpha, t, b, x, slack));
  parts.commit(x, b);
  return true;
}

}  // namespace

void run_trmm_or_trsm(Subproducts& parts, const StructuredProduct& call) {
  const Matrix& b = call.c;
  const Distribution layout = by_columns(b.layout(), parts.context.team().size());
  if (b.cols() > 1 && !parts.has_room(b.store() ? 2 : 1, layout)) {
    for (const Runs& cols : halves_of(b.layout().cols)) {
      StructuredProduct half = call;
      half.c = b.sub(Runs::range(0, b.rows()), cols);
      run_trmm_or_trsm(parts, half);
    }
    return;
  }

  const kernels::Triangular what{call.triangle, call.diagonal, call.routine == Level3::trsm};
  const Matrix t = triangle_of(call.a, what);
  if (!what.solves && suits_one_product(parts, b, layout) &&
      multiply_by_triangle(parts, call.alpha, t, call.triangle, b))
    return;

  // Substitution works on a copy of B, of which each worker has whole columns.
  const Matrix x = parts.temporary(layout, b.order());
  parts.context.with_room([&] { copy_matrix(parts.context, b, x); });
  // Alpha scales the side of the equation that has no T, so that T does not magnify its underflow.
  if (what.solves) scale_shares(parts.team(), call.alpha, x);
  const Slack slack = BlockSubstitution(parts, what, call.a, x).run(Runs::range(0, b.rows()));
  if (!what.solves) scale_shares(parts.team(), call.alpha, x);
  if (parts.check)
    parts.require((what.solves ? check_trsm : check_trmm)(parts.team(), call.alpha, t, b, x, slack));
  parts.commit(x, b);
}

}  // namespace gridgemm::detail
