#include "routines/gemm/planner/slabs.hpp"

#include <bit>

namespace gridgemm::detail {

Share slab(const Shape& shape, Index from, Index count) {
  const Runs lines = Runs::range(from, count);
  return slabs_are_rows(shape) ? Share{lines, Runs::range(0, shape.n)}
                               : Share{Runs::range(0, shape.m), lines};
}

Index slab_tile(const Shape& shape, Index owners) {
  return Index(std::bit_floor(std::uint64_t(std::clamp<Index>(slab_lines(shape) / (32 * owners), 1, 256))));
}

// Every slab fetches the whole of the other operand again, and fills and drains the pipeline.
SlabSizer::SlabSizer(const Plan& plan, const Machine& machine, double interval)
    : lines_(slab_lines(plan.shape)), interval_(interval) {
  const bool rows = slabs_are_rows(plan.shape);
  const Axis& axis = rows ? plan.c.layout.rows : plan.c.layout.cols;
  grain_ = axis.procs > 1 ? axis.tile * axis.procs : slab_tile(plan.shape, 1);
  const auto seconds_in_slabs_of = [&](Index lines) {
    Plan part = plan;
    part.window = slab(plan.shape, 0, lines);
    const Cost cost = predict(part, machine);
    return (cost.total - cost.selection) * double(lines_) / double(std::max<Index>(lines, 1));
  };
  const double whole = seconds_in_slabs_of(lines_);
  // Equal parts, as a short last slab would cost as much to feed as a long one.
  for (Index parts = 1; sizes_.empty() || sizes_.back().lines > grain_; parts += ceil_div(parts, 4)) {
    const Index lines = std::min(round_up(ceil_div(lines_, parts), grain_), lines_);
    const double seconds = seconds_in_slabs_of(lines);
    if (parts > 1 && seconds > 1.5 * whole + 0.1) break;
    sizes_.push_back({lines, parts == 1 || seconds <= 1.01 * whole});
  }
  took(std::max<Index>(lines_, 1), whole);
}

// Short slabs let a job stop soon after a signal, and let the disk keep up between checkpoints. Where they
// would cost time, the interval gives way first, up to ten times over.
Index SlabSizer::next(Index done) const {
  Index chosen = lines_;
  for (const auto& [lines, free] : sizes_) {
    if (seconds_for(chosen) <= std::min(interval_ / 8, 10.0)) break;
    if (free || seconds_for(chosen) > 10 * interval_) chosen = lines;
  }
  const Index left = lines_ - done;
  const Index parts = std::max<Index>((left + chosen / 2) / std::max<Index>(chosen, 1), 1);
  return std::min(round_up(ceil_div(left, parts), grain_), left);
}

}  // namespace gridgemm::detail
