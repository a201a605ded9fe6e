#include "plan/slabs.hpp"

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
  block_ = rows ? plan.block_rows * plan.grid.along_m.size : plan.block_cols * plan.grid.along_n.size;
  const auto seconds_in_slabs_of = [&](Index lines) {
    Plan part = plan;
    part.window = slab(plan.shape, 0, lines);
    const Cost cost = predict(part, machine);
    return (cost.total - cost.guard) * double(lines_) / double(std::max<Index>(lines, 1));
  };
  const double whole = seconds_in_slabs_of(lines_);
  for (Index lines = lines_; lines >= std::min(grain_, lines_) && lines > 0; lines = lines * 3 / 4) {
    const double seconds = seconds_in_slabs_of(lines);
    if (seconds > 1.5 * whole + 0.1) break;
    tolerable_ = lines;
    if (seconds <= 1.015 * whole) efficient_ = lines;
  }
  took(std::max<Index>(lines_, 1), 2 * whole);  // a slab that is too short does less harm than a long one
}

// Short slabs let a job stop soon after a signal, and let the disk keep up between checkpoints. Where they
// would cost time, the interval gives way first, up to ten times over.
Index SlabSizer::next(Index done) const {
  const auto lines_in = [&](double seconds) {
    return Index(std::min(seconds / seconds_per_line_, double(lines_)));
  };
  Index lines = std::clamp(efficient_, lines_in(std::min(interval_ / 8, 10.0)), lines_in(10 * interval_));
  lines = std::max({lines, tolerable_, Index{1}});
  if (lines > block_ && lines < lines_) lines -= lines % block_;
  return std::min(round_up(lines, grain_), lines_ - done);
}

}  // namespace gridgemm::detail
