#include "routines/gemm/nonzeros.hpp"

namespace gridgemm::detail {
namespace {

/// The ranges of the task's k that hold the nonzeros of these rows of A. They do not touch.
std::vector<Runs> depths_of(const Runs& rows, const Mask& mask, const std::vector<Steps::Stretch>& stretches,
                            const Multiply& task, Index alignment) {
  std::vector<Runs> depths;
  for (const auto& [k, at] : stretches) {
    const Mask::Cut cut = mask.transposed().cut(k, rows.start, rows[rows.count - 1]);
    const Index count = cut.inside.count + cut.crossing.count;
    if (count == 0) continue;
    const Index first = at - task.depth.start + std::min(cut.inside.start, cut.crossing.start);
    Index begin = first / alignment * alignment;
    if (!depths.empty() && begin <= depths.back().start + depths.back().count) {
      begin = depths.back().start;
      depths.pop_back();
    }
    depths.push_back(first_positions(task.a.cols.count).within(begin, round_up(first + count, alignment)));
  }
  if (depths.empty() && task.first) depths.push_back(first_positions(task.a.cols.count).slice(0, alignment));
  return depths;
}

}  // namespace

std::vector<Multiply> nonzero_parts(const Steps& steps, Index step, const Multiply& task) {
  const auto& triangle = steps.plan.triangle;
  if (!triangle) return {task};
  // Converting shuffles the k of each padded stretch.
  const Index alignment = steps.plan.arithmetic.converts() ? padded_depth(1) : 16;
  const std::vector<Steps::Stretch> stretches = steps.stretches(step, task.depth);
  const auto depths_from = [&](Index row) {
    return depths_of(task.of_c.rows.slice(row, triangle->stair), triangle->mask, stretches, task, alignment);
  };

  std::vector<Multiply> parts;
  const Runs cols = first_positions(task.of_c.cols.count);
  for (Index row = 0, end = 0; row < task.of_c.rows.count; row = end) {
    const std::vector<Runs> depths = depths_from(row);
    while (end < task.of_c.rows.count && depths_from(end) == depths) end += triangle->stair;
    const Runs rows = first_positions(task.of_c.rows.count).within(row, end);
    for (const Runs& depth : depths) {
      parts.push_back({task.a.select(rows, depth), task.b.select(depth, cols), task.c.select(rows, cols),
                       task.first && &depth == depths.data(), task.of_c.at({rows, cols})});
    }
  }
  return parts;
}

std::vector<Convert> nonzero_parts(const Steps& steps, Index step, const Convert& task) {
  // Slices of a block have stairs of their own.
  if (!steps.plan.triangle || steps.geometry.slices > 1 || task.depth.count == 0) return {task};
  std::vector<Convert> parts{{.b = task.b, .of_c = task.of_c, .inner = task.inner}};
  const Multiply first{.a = task.a.to, .first = true, .of_c = task.of_c, .depth = task.depth};
  for (const Multiply& part : nonzero_parts(steps, step, first)) {
    parts.push_back({.a = {task.a.from.select(part.a.rows, part.a.cols), part.a},
                     .of_c = part.of_c,
                     .inner = task.inner + part.a.cols.start});
  }
  return parts;
}

}  // namespace gridgemm::detail
