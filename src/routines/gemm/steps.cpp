#include "routines/gemm/steps.hpp"

#include <numeric>

namespace gridgemm::detail {
namespace {

std::vector<Index> numbers(Index begin, Index end) {
  std::vector<Index> result(std::max<Index>(end - begin, 0));
  std::iota(result.begin(), result.end(), begin);
  return result;
}

Block scratch(Index offset, Index rows, Index cols, Order order, Index step) {
  return {BufferId::scratch,
          first_positions(rows),
          first_positions(cols),
          offset,
          order,
          View::dense(nullptr, {}, rows, cols, order).ld,
          step,
          step};
}

/// For a GEMM to use.
Block padded_scratch(Index offset, Index rows, Index cols, Order order, Type type) {
  Block block = scratch(offset, rows, cols, order, size_of(type));
  block.ld = padded(block.ld);
  return block;
}

/// Planes of words.
Block planes(Index offset, Index rows, Index cols, Order order, int count, Index word = 1) {
  Block block = scratch(offset, rows, cols, order, word);
  block.ld = padded_lines(block.ld);
  block.plane = word * block.ld * (order == Order::column_major ? cols : rows);
  block.planes = count;
  return block;
}

}  // namespace

Steps::Steps(const Plan& its_plan, int its_worker)
    : plan(its_plan),
      geometry(plan),
      worker(its_worker),
      rows_(plan.a.layout.share(worker).rows),
      cols_(plan.b.layout.share(worker).cols) {
  if (!plan.window) return;
  const auto [rows, cols] = *plan.window;
  rows_ = rows_.within(rows.start, rows.start + rows.count);
  cols_ = cols_.within(cols.start, cols.start + cols.count);
}

bool Steps::fetches_next(Index step) const {
  return geometry.slots > 1 && step + 1 >= opening() && step + 1 < count();
}

bool Steps::finishes_own_block(Index step) const {
  return !geometry.in_place && (step + 1) % (geometry.sums == 1 ? geometry.steps : count()) == 0;
}

std::vector<Index> Steps::slices_of_previous_block(Index step) const {
  const Geometry& g = geometry;
  if (step < g.steps || g.sums <= 1) return {};
  const Index within = step % g.steps;
  return numbers(ceil_div(within * g.slices, g.steps), ceil_div((within + 1) * g.slices, g.steps));
}

std::vector<Runs> Steps::cuts(Index step) const {
  const Geometry& g = geometry;
  const Index first = step % g.steps / g.cuts_per_class * g.classes_per_step;
  const Index cut = step % g.steps % g.cuts_per_class;
  std::vector<Runs> result;
  for (Index c = first; c < std::min(first + g.classes_per_step, g.classes_per_layer); ++c)
    result.push_back(of_class(c).slice(cut * g.cut, g.cut));
  return result;
}

// Every block lays out its panels as the first does, so that all of them take k in one order.
std::vector<Index> Steps::ramp_in_cut(Index step) const {
  const Index within = step % geometry.steps;
  std::vector<Index> ends;
  if (plan.start != Start::ramp || within >= opening()) return ends;
  for (Index end = geometry.cut / least_ramp_cut * (within == 0 ? 8 : 32); end > 0 && end <= geometry.cut / 2;
       end *= 2)
    ends.push_back(end);
  return ends;
}

std::vector<Index> Steps::ramp(Index step) const {
  std::vector<Index> ends = ramp_in_cut(step);
  const std::vector<Runs> all = cuts(step);
  for (Index& end : ends) {
    end = std::transform_reduce(all.begin(), all.end(), Index{0}, std::plus{},
                                [end](const Runs& cut) { return std::min(cut.count, end); });
  }
  return ends;
}

std::vector<Steps::Stretch> Steps::stretches(Index step, const Runs& depth) const {
  const std::vector<Runs> all = cuts(step);
  std::vector<Index> ends = geometry.classes_per_step > 1 ? ramp_in_cut(step) : std::vector<Index>{};
  ends.push_back(geometry.cut);
  std::vector<Stretch> result;
  for (Index begin = 0, at = 0; const Index end : ends) {
    for (const Runs& cut : all) {
      const Runs k = cut.slice(begin, end - begin);
      const Runs wanted = depth.within(at, at + k.count);
      if (wanted.count > 0) result.push_back({k.at(wanted.shifted(-at)), wanted.start});
      at += k.count;
    }
    begin = end;
  }
  return result;
}

Runs Steps::of_class(Index number) const {
  const Fiber& layers = plan.grid.along_k;
  return geometry.classes.owned(layers.place(worker) + layers.size * int(number));
}

std::vector<Runs> Steps::inner_order() const {
  std::vector<Runs> order;
  for (Index step = 0; step < geometry.steps; ++step) {
    for (const Stretch& stretch : stretches(step, first_positions(geometry.width)))
      order.push_back(stretch.k);
  }
  return order;
}

Index Steps::inner_before(Index step) const {
  const Geometry& g = geometry;
  const Index first = step % g.steps / g.cuts_per_class * g.classes_per_step;
  const Index cut = step % g.steps % g.cuts_per_class;
  Index taken = 0;
  for (Index c = 0; c < std::min(first + g.classes_per_step, g.classes_per_layer); ++c)
    taken += c < first ? of_class(c).count : std::min(of_class(c).count, cut * g.cut);
  return taken;
}

Share Steps::block(Index number) const {
  const Geometry& g = geometry;
  return {rows_.slice(number / g.col_blocks * g.rows, g.rows),
          cols_.slice(number % g.col_blocks * g.cols, g.cols)};
}

Share Steps::whole_block() const { return {first_positions(geometry.rows), first_positions(geometry.cols)}; }

Runs Steps::lines_of(const Share& part) const { return geometry.slices_rows ? part.rows : part.cols; }

Share Steps::slice(Index number) const {
  const Runs lines = Runs::range(number * geometry.slice, geometry.slice);
  return geometry.slices_rows ? Share{lines, first_positions(geometry.cols)}
                              : Share{first_positions(geometry.rows), lines};
}

/// Each k is contiguous in both panels. That is the GEMM's fastest form, and makes each stretch one segment.
Block Steps::panel(BufferId operand, Index step) const {
  const Index width = geometry.width;
  const auto [rows, cols] = block(step / geometry.steps);
  const Index slot = step % geometry.slots;
  return operand == BufferId::a
             ? padded_scratch(geometry.a_offset(slot), rows.count, width, Order::column_major, plan.type)
             : padded_scratch(geometry.b_offset(slot), width, cols.count, Order::row_major, plan.type);
}

/// The panel as it lies on the host.
Block Steps::uploaded(BufferId operand, const Block& panel) const {
  return scratch(geometry.upload_offset(operand == BufferId::b), panel.rows.count, panel.cols.count,
                 flipped(panel.order), panel.step);
}

/// Here each row of A, and each column of B, is contiguous, which is what tensor cores take.
Block Steps::converted(BufferId operand, Index step, Index depth) const {
  const Geometry& g = geometry;
  const auto [rows, cols] = block(step / g.steps);
  const Index lines = g.part(operand == BufferId::a ? rows.count : cols.count);
  const Index length = padded_depth(g.part(depth));
  const int count = plan.arithmetic.planes(plan.type);
  Block result = operand == BufferId::a
                     ? planes(g.converted_a_offset(), lines, length, Order::row_major, count)
                     : planes(g.converted_b_offset(), length, lines, Order::column_major, count);
  result.plane = length * padded_lines(lines);
  if (plan.arithmetic.method == Method::bf16) {
    result.step = result.plane = 2;
    result.planes = 1;
  }
  return result;
}

Block Steps::sum(Index number) const {
  const auto [rows, cols] = block(number);
  const Index offset = geometry.sum_offset(number % geometry.sums);
  const Arithmetic& arithmetic = plan.arithmetic;
  if (!arithmetic.in_planes()) return padded_scratch(offset, rows.count, cols.count, plan.c.order, plan.type);
  return planes(offset, rows.count, cols.count, plan.c.order, arithmetic.planes(plan.type),
                arithmetic.sum_word());
}

/// Part of a sum, in the form in which layers add it up.
Block Steps::reduced(Index offset, Index rows, Index cols) const {
  Block block = scratch(offset, rows, cols, plan.c.order, geometry.reduce_entry);
  if (plan.arithmetic.in_planes()) {
    block.plane = geometry.reduce_word;
    block.planes = int(block.step / block.plane);
  }
  return block;
}

}  // namespace gridgemm::detail
