#include "plan/schedule.hpp"

// The distributed algorithm. For each block of its part of C, a worker takes steps along k:
//
//     fetch      owners pack the step's tiles; A goes along grid rows, and B along grid columns
//     multiply   sum += panel of A * panel of B, after converting them if the plan's method says so
//
// and then finishes the block in slices: the layers add up their sums, and the owner stores the result.
// Fetches run `lookahead` steps ahead. If there are two sums, a block is finished during the next one's
// steps.
//
// Events enforce three rules:
//   1. A panel is multiplied only once it is filled, and refilled only once it is consumed.
//   2. A slice is finished only once it is summed, and a sum is restarted only once it is drained.
//   3. A collective starts only once its buffer is packed.

namespace gridgemm::detail {
namespace {

constexpr int gathered = 0;
constexpr int reduced = 1;
int drained(Index sum) { return 2 + int(sum); }
int summed(Index block) { return 4 + int(block % 2); }
int slice_summed(Index slice) { return 6 + int(slice % 2); }
constexpr int landed = 8;
constexpr int turned = 9;
int packed(Index slot) { return 10 + 3 * int(slot); }
int filled(Index slot) { return packed(slot) + 1; }
int consumed(Index slot) { return packed(slot) + 2; }

Runs all(Index count) { return Runs::range(0, count); }

Block scratch(Index offset, Index rows, Index cols, Order order, Index step) {
  return {Home::scratch, all(rows), all(cols), offset, order, View::dense(nullptr, {}, rows, cols, order).ld,
          step,          step};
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

/// Adds a segment, as part of the one before if it can.
void append(std::vector<Segment>& segments, const Segment& next) {
  if (next.bytes == 0) return;
  if (!segments.empty() && segments.back().root == next.root) {
    segments.back().bytes += next.bytes;
  } else {
    segments.push_back(next);
  }
}

}  // namespace

Schedule::Schedule(const Plan& plan, int worker)
    : plan_(plan),
      geometry_(plan),
      worker_(worker),
      rows_(plan.a.layout.share(worker).rows),
      cols_(plan.b.layout.share(worker).cols) {
  if (!plan.window) return;
  const auto [rows, cols] = *plan.window;
  rows_ = rows_.within(rows.start, rows.start + rows.count);
  cols_ = cols_.within(cols.start, cols.start + cols.count);
}

int Schedule::events() const { return packed(geometry_.slots); }

std::vector<Task> Schedule::round(Index step) const {
  const Geometry& g = geometry_;
  const Index number = step / g.steps;
  const Index within = step % g.steps;
  const Index ahead = g.slots - 1;
  const bool sliced = !g.in_place && (g.sums == 1 ? within + 1 == g.steps : step + 1 == rounds());
  const Share whole{all(g.rows), all(g.cols)};
  std::vector<Task> tasks;

  // Nothing hides the first fetch, so a ramp starts with an eighth of it, and takes the second step in
  // halves.
  const Index opening = plan_.ramp && rounds() > 2 ? 2 : 1;  // steps that fetch for themselves
  Runs depth = all(g.width);
  for (Index end = g.width / 64 * (step == 0 ? 8 : 32);
       plan_.ramp && step < opening && end > 0 && end <= g.width / 2; end *= 2) {
    fetch(step, depth.within(0, end), tasks);
    multiply(step, depth.within(0, end), whole, tasks);
    depth = depth.within(end, g.width);
  }
  if (step < opening || ahead == 0) fetch(step, depth, tasks);

  // A product is issued before the transfers that it hides, because those may block the host.
  multiply(step, depth, sliced ? slice(0) : whole, tasks);
  if (sliced) tasks.back().signals.push_back(slice_summed(0));
  const Index first_new = step < opening ? opening : step + std::max<Index>(ahead, 1);
  for (Index next = first_new; step + 1 >= opening && next <= step + ahead && next < rounds(); ++next) {
    fetch(next, all(g.width), tasks);
  }

  if (number > 0 && g.sums > 1) {
    for (Index s = ceil_div(within * g.slices, g.steps); s < ceil_div((within + 1) * g.slices, g.steps);
         ++s) {
      finish(number - 1, s, summed(number - 1), tasks);
    }
  }

  // If no block follows in another sum, a block's own last step hides its finishing, slice by slice.
  for (Index s = 0; sliced && s < g.slices; ++s) {
    if (s + 1 < g.slices) {
      multiply(step, depth, slice(s + 1), tasks, true);
      tasks.back().signals.push_back(slice_summed(s + 1));
    }
    finish(number, s, slice_summed(s), tasks);
  }
  return tasks;
}

void Schedule::fetch(Index step, const Runs& depth, std::vector<Task>& tasks) const {
  if (!geometry_.pack_a && !geometry_.pack_b) return;
  const auto earlier = std::ssize(tasks);
  const auto& [along_m, along_n, along_k] = plan_.grid;
  const auto [rows, cols] = block(step / geometry_.steps);
  const Block a = panel(Home::a, step);
  const Block b = panel(Home::b, step);
  const Index a_line = padded(rows.count) * size_of(plan_.type);
  const Index b_line = padded(cols.count) * size_of(plan_.type);

  Pack pack;
  Pack land;
  Pack turn;
  const auto add = [&](const Block& from, const Block& panel, const Share& at) {
    const Block to = panel.select(at.rows, at.cols);
    if (!(from.home == Home::a ? geometry_.land_a : geometry_.land_b))
      return pack.moves.push_back({from, to});
    const Block landing = scratch(geometry_.landing_offset(from.home == Home::b), panel.rows.count,
                                  panel.cols.count, flipped(panel.order), panel.step)
                              .select(at.rows, at.cols);
    land.moves.push_back({from, landing});
    turn.moves.push_back({landing, to});
  };
  Broadcast send_a{along_n};
  Broadcast send_b{along_m};
  for (const auto& [k, at] : pieces(step, depth)) {
    const int a_root = plan_.a.layout.cols.owner(k.start) / along_k.size;
    const int b_root = plan_.b.layout.rows.owner(k.start) / along_k.size;
    if (geometry_.pack_a && a_root == along_n.place(worker_)) {
      add({Home::a, rows, k}, a, {a.rows, Runs::range(at, k.count)});
    }
    if (geometry_.pack_b && b_root == along_m.place(worker_)) {
      add({Home::b, k, cols}, b, {Runs::range(at, k.count), b.cols});
    }
    append(send_a.segments, {a_root, a.offset + at * a_line, k.count * a_line});
    append(send_b.segments, {b_root, b.offset + at * b_line, k.count * b_line});
  }

  const Index slot = step % geometry_.slots;
  // Later parts of a step go where its first part has already waited for room.
  const auto room = [&](int event) { return depth.start == 0 ? std::vector{event} : std::vector<int>{}; };
  if (geometry_.land_a || geometry_.land_b) {
    // A kernel must wait its turn beside the GEMM, so it is kept out of the way of the uploads.
    tasks.push_back({Queue::load, room(turned), {landed}, land});
    tasks.push_back({Queue::comm, room(consumed(slot)), {turned}, turn});
    tasks.back().waits.push_back(landed);
  }
  tasks.push_back({Queue::load, room(consumed(slot)), {packed(slot)}, pack});
  if (geometry_.land_a || geometry_.land_b) tasks.push_back({Queue::comm, {packed(slot)}, {}, Pack{}});
  for (const Broadcast& send : {send_a, send_b}) {
    if (send.along.size > 1) tasks.push_back({Queue::comm, {packed(slot)}, {}, send});
  }
  tasks.back().signals.push_back(filled(slot));
  std::for_each(tasks.begin() + earlier, tasks.end(), [&](Task& task) { task.step = step; });
}

/// `again` says that another part of the block has just been multiplied by the same panels.
void Schedule::multiply(Index step, const Runs& depth, const Share& part, std::vector<Task>& tasks,
                        bool again) const {
  const Geometry& g = geometry_;
  const Index number = step / g.steps;
  const auto [rows, cols] = block(number);
  const auto parts = pieces(step, depth);
  const Index width = parts.empty() ? 0 : parts.back().at + parts.back().k.count - depth.start;
  const Runs used = Runs::range(depth.start, width);
  const Runs k = parts.empty() ? Runs{} : parts.front().k;  // all of it, when an operand is not packed

  const Block a = g.pack_a ? panel(Home::a, step).select(all(rows.count), used) : Block{Home::a, rows, k};
  const Block b = g.pack_b ? panel(Home::b, step).select(used, all(cols.count)) : Block{Home::b, k, cols};
  const Block c = g.in_place ? Block{Home::c, rows, cols} : sum(number);
  const bool first = step % g.steps == 0 && depth.start == 0;
  for (int product = 0; product < g.products(); ++product) {
    Task task{Queue::compute};
    if (g.pack_a || g.pack_b) task = {Queue::compute, {filled(step % g.slots)}, {consumed(step % g.slots)}};
    Block x = a;
    Block y = b;
    if (plan_.arithmetic.converts()) {
      x = converted(Home::a, step, width);
      y = converted(Home::b, step, width);
      task.work = Convert{{a, x}, {b, y}, {rows, cols}, inner_before(step) + depth.start, product};
      task.step = step;
      if (!again) tasks.push_back(std::move(task));
      task = {Queue::compute};
    }
    task.work = Multiply{x.select(part.rows, all(x.cols.count)),
                         y.select(all(y.rows.count), part.cols),
                         c.select(part.rows, part.cols),
                         first,
                         Share{rows, cols}.at(part),
                         product};
    task.step = step;
    if (!g.in_place && first) task.waits.push_back(drained(number % g.sums));
    if (!g.in_place && (step + 1) % g.steps == 0) task.signals.push_back(summed(number));
    tasks.push_back(std::move(task));
  }
}

void Schedule::finish(Index block_number, Index slice_number, int ready, std::vector<Task>& tasks) const {
  const Fiber& layers = plan_.grid.along_k;
  const Share part = slice(slice_number);
  const Block from = sum(block_number).select(part.rows, part.cols);
  const Runs rows = block(block_number).rows.at(part.rows);
  const Runs cols = block(block_number).cols.at(part.cols);
  if (layers.size == 1) {
    tasks.push_back({Queue::store,
                     {ready},
                     {drained(block_number % geometry_.sums)},
                     Finish{{from, {Home::c, rows, cols}}}});
    return;
  }

  Gather gather;
  Reduce reduce{layers};
  Finish mine{{{}, {Home::c}}};
  Index offset = geometry_.wire_offset();
  const Axis& owners = plan_.c.layout.cols;
  const int grid_cols = plan_.grid.along_n.size;
  // The slice's tiles go to the layers in turn, so only as many layers take part as it has tiles.
  for (Index at = 0, turn = 0; at < cols.count && turn < layers.size; ++turn) {
    const int owner = owners.owner(cols[at]);
    const Runs owned = owners.owned(owner).within(cols.start, cols[cols.count - 1] + 1);
    Block wire = scratch(offset, rows.count, owned.count, plan_.c.order, geometry_.wire_entry);
    if (plan_.arithmetic.in_planes()) {
      wire.plane = geometry_.wire_word;
      wire.planes = int(wire.step / wire.plane);
    }
    const Index bytes = rows.count * owned.count * wire.step;
    gather.moves.push_back({from.select(all(rows.count), cols.positions_of(owned)), wire});
    append(reduce.segments, {owner / grid_cols, offset, bytes});
    if (owner / grid_cols == layers.place(worker_)) mine.move = {wire, {Home::c, rows, owned}};
    offset += bytes;
    at += owned.run_from(0);
  }
  tasks.push_back({Queue::store, {ready}, {gathered, drained(block_number % geometry_.sums)}, gather});
  tasks.push_back({Queue::comm, {gathered}, {reduced}, reduce});
  tasks.push_back({Queue::store, {reduced}, {}, mine});
}

std::vector<Schedule::Piece> Schedule::pieces(Index step, const Runs& depth) const {
  const Geometry& g = geometry_;
  const Index first = step % g.steps / g.cuts_per_class * g.classes_per_step;
  const Index cut = step % g.steps % g.cuts_per_class;
  std::vector<Piece> result;
  for (Index c = first, at = 0; c < std::min(first + g.classes_per_step, g.classes_per_layer); ++c) {
    const Runs k = of_class(c).slice(cut * g.cut, g.cut);
    const Runs wanted = depth.within(at, at + k.count);
    if (wanted.count > 0) result.push_back({k.at(wanted.shifted(-at)), wanted.start});
    at += k.count;
  }
  return result;
}

Runs Schedule::of_class(Index number) const {
  const Fiber& layers = plan_.grid.along_k;
  return geometry_.classes.owned(layers.place(worker_) + layers.size * int(number));
}

std::vector<Runs> Schedule::inner_order() const {
  std::vector<Runs> order;
  for (Index step = 0; step < geometry_.steps; ++step) {
    for (const Piece& piece : pieces(step, all(geometry_.width))) order.push_back(piece.k);
  }
  return order;
}

/// How much of k the block's earlier steps have taken.
Index Schedule::inner_before(Index step) const {
  const Geometry& g = geometry_;
  const Index first = step % g.steps / g.cuts_per_class * g.classes_per_step;
  const Index cut = step % g.steps % g.cuts_per_class;
  Index taken = 0;
  for (Index c = 0; c < std::min(first + g.classes_per_step, g.classes_per_layer); ++c)
    taken += c < first ? of_class(c).count : std::min(of_class(c).count, cut * g.cut);
  return taken;
}

Share Schedule::block(Index number) const {
  const Geometry& g = geometry_;
  return {rows_.slice(number / g.col_blocks * g.rows, g.rows),
          cols_.slice(number % g.col_blocks * g.cols, g.cols)};
}

/// As positions in a block.
Share Schedule::slice(Index number) const {
  const Runs lines = Runs::range(number * geometry_.slice, geometry_.slice);
  return plan_.c.order == Order::column_major ? Share{all(geometry_.rows), lines}
                                              : Share{lines, all(geometry_.cols)};
}

/// Each k is contiguous in both panels. That is the GEMM's fastest form, and makes each piece one segment.
Block Schedule::panel(Home operand, Index step) const {
  const Index width = geometry_.width;
  const auto [rows, cols] = block(step / geometry_.steps);
  const Index slot = step % geometry_.slots;
  return operand == Home::a
             ? padded_scratch(geometry_.a_offset(slot), rows.count, width, Order::column_major, plan_.type)
             : padded_scratch(geometry_.b_offset(slot), width, cols.count, Order::row_major, plan_.type);
}

/// Here each row of A, and each column of B, is contiguous, which is what tensor cores take.
Block Schedule::converted(Home operand, Index step, Index depth) const {
  const Geometry& g = geometry_;
  const auto [rows, cols] = block(step / g.steps);
  const Index lines = g.part(operand == Home::a ? rows.count : cols.count);
  const Index length = padded_depth(g.part(depth));
  const int count = plan_.arithmetic.planes(plan_.type);
  Block result = operand == Home::a
                     ? planes(g.converted_a_offset(), lines, length, Order::row_major, count)
                     : planes(g.converted_b_offset(), length, lines, Order::column_major, count);
  result.plane = length * padded_lines(lines);
  if (plan_.arithmetic.method == Method::bf16) {
    result.step = result.plane = 2;
    result.planes = 1;
  }
  return result;
}

Block Schedule::sum(Index block_number) const {
  const auto [rows, cols] = block(block_number);
  const Index offset = geometry_.sum_offset(block_number % geometry_.sums);
  const Arithmetic& arithmetic = plan_.arithmetic;
  if (!arithmetic.in_planes())
    return padded_scratch(offset, rows.count, cols.count, plan_.c.order, plan_.type);
  return planes(offset, rows.count, cols.count, plan_.c.order, arithmetic.planes(plan_.type),
                arithmetic.sum_word());
}

}  // namespace gridgemm::detail
