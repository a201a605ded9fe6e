#include "routines/gemm/round.hpp"

// A panel's positions are its k, and a sum's are the lines in which it is sliced. The first task to write new
// contents claims all of its buffer, as the old ones may have had another leading dimension.

namespace gridgemm::detail {
namespace {

enum : int { upload_buffer, reduce_buffer, first_sum_buffer, first_panel_buffer = first_sum_buffer + 2 };

BufferAccess fill(int buffer, const Runs& depth) {
  return depth.start == 0 ? BufferAccess::write(buffer) : BufferAccess::write(buffer).of(depth);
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

const char* name_if(bool has_work, const char* name) { return has_work ? name : nullptr; }

}  // namespace

int Round::panel_buffer(BufferId operand, Index step) const {
  return first_panel_buffer + 2 * int(step % geometry_.slots) + (operand == BufferId::b ? 1 : 0);
}

int Round::sum_buffer(Index block) const { return first_sum_buffer + int(block % geometry_.sums); }

int Round::root(BufferId operand, const Runs& k) const {
  const Axis& owners = operand == BufferId::a ? plan_.a.layout.cols : plan_.b.layout.rows;
  return owners.owner(k.start) / plan_.grid.along_k.size;
}

void Round::broadcast_panels(Index step, const Runs& depth) {
  if (!geometry_.pack_a && !geometry_.pack_b) return;
  pack(step, depth);
  broadcast(BufferId::a, step, depth);
  broadcast(BufferId::b, step, depth);
}

bool Round::owns(BufferId operand, const Runs& k) const {
  return root(operand, k) ==
         (operand == BufferId::a ? plan_.grid.along_n : plan_.grid.along_m).place(steps_.worker);
}

Runs Round::broadcast_and_multiply_own(Index step) {
  const Runs depth = steps_.whole_depth();
  Runs own;
  for (const auto& [k, at] : steps_.stretches(step, depth)) {
    if (owns(BufferId::a, k) && owns(BufferId::b, k)) own = Runs::range(at, k.count);
  }
  pack(step, depth);
  if (own.count > 0) multiply(step, own, steps_.whole_block());
  broadcast(BufferId::a, step, depth, own);
  broadcast(BufferId::b, step, depth, own);
  return own;
}

/// An operand that lies the other way on the host is uploaded as it is, and transposed on the device. A
/// kernel must wait its turn beside the GEMM, so that is kept off the queue of the uploads.
void Round::pack(Index step, const Runs& depth) {
  const Geometry& g = geometry_;
  const auto [rows, cols] = steps_.block(steps_.block_number(step));
  GemmTask direct{{Queue::load, nullptr, step}};
  GemmTask upload{{Queue::load, nullptr, step}};
  GemmTask transpose{{Queue::comm, nullptr, step}};
  const auto add = [](GemmTask& task, const Move& move) {
    task.name = "pack";
    std::get<Pack>(task.work).moves.push_back(move);
  };
  for (const BufferId operand : {BufferId::a, BufferId::b}) {
    const bool is_a = operand == BufferId::a;
    if (!(is_a ? g.pack_a : g.pack_b)) continue;
    const bool transposes = is_a ? g.transpose_a : g.transpose_b;
    (transposes ? transpose : direct).accesses.push_back(fill(panel_buffer(operand, step), depth));
    const Block panel = steps_.panel(operand, step);
    for (const auto& [k, at] : steps_.stretches(step, depth)) {
      if (!owns(operand, k)) continue;
      const Block from = is_a ? Block{operand, rows, k} : Block{operand, k, cols};
      const Runs where = Runs::range(at, k.count);
      const Share part = is_a ? Share{panel.rows, where} : Share{where, panel.cols};
      const Block to = panel.select(part.rows, part.cols);
      if (transposes) {
        const Block uploaded = steps_.uploaded(operand, panel).select(part.rows, part.cols);
        add(upload, {from, uploaded});
        add(transpose, {uploaded, to});
      } else {
        add(direct, {from, to});
      }
    }
  }
  if (!transpose.accesses.empty()) {
    upload.accesses.push_back(fill(upload_buffer, depth));
    transpose.accesses.push_back(BufferAccess::read(upload_buffer).of(depth));
    tasks.push_back(std::move(upload));
    tasks.push_back(std::move(transpose));
  }
  if (!direct.accesses.empty()) tasks.push_back(std::move(direct));
}

void Round::broadcast(BufferId operand, Index step, const Runs& depth, const Runs& own) {
  const bool is_a = operand == BufferId::a;
  Collective send{Collective::Kind::broadcast, is_a ? plan_.grid.along_n : plan_.grid.along_m};
  if (send.along.size == 1) return;
  const Block panel = steps_.panel(operand, step);
  const Index line = padded((is_a ? panel.rows : panel.cols).count) * size_of(plan_.type);
  for (const auto& [k, at] : steps_.stretches(step, depth))
    append(send.segments, {root(operand, k), panel.offset + at * line, k.count * line});
  const char* name = name_if(!send.segments.empty(), is_a ? "broadcast A" : "broadcast B");
  const int buffer = panel_buffer(operand, step);
  const BufferAccess writes = BufferAccess::write(buffer);
  std::vector accesses{writes.of(depth)};
  if (own.count > 0) {
    accesses = {writes.of(depth.within(0, own.start)), BufferAccess::read(buffer).of(own),
                writes.of(depth.within(own.start + own.count, geometry_.width))};
  }
  tasks.push_back({{Queue::comm, name, step, std::move(accesses), std::move(send)}});
}

void Round::add_products(Index step, const Runs& depth, const Share& part, bool again) {
  const Geometry& g = geometry_;
  const Index number = steps_.block_number(step);
  const auto [rows, cols] = steps_.block(number);
  const auto stretches = steps_.stretches(step, depth);
  const Index width = stretches.empty() ? 0 : stretches.back().at + stretches.back().k.count - depth.start;
  const Runs used = Runs::range(depth.start, width);
  const Runs k =
      stretches.empty() ? Runs{} : stretches.front().k;  // all of it, when an operand is not packed
  depths_multiplied_ += again ? 0 : 1;
  const bool first = step % g.steps == 0 && depths_multiplied_ == 1;

  Block a{BufferId::a, rows, k};
  Block b{BufferId::b, k, cols};
  std::vector<BufferAccess> panels;
  if (g.pack_a) {
    a = steps_.panel(BufferId::a, step).select(first_positions(rows.count), used);
    panels.push_back(BufferAccess::read(panel_buffer(BufferId::a, step)).of(depth));
  }
  if (g.pack_b) {
    b = steps_.panel(BufferId::b, step).select(used, first_positions(cols.count));
    panels.push_back(BufferAccess::read(panel_buffer(BufferId::b, step)).of(depth));
  }
  const Block c = g.in_place ? Block{BufferId::c, rows, cols} : steps_.sum(number);
  const Share of_c = Share{rows, cols}.at(part);

  // Only the compute queue uses converted panels, so they need no accesses.
  const bool converts = plan_.arithmetic.converts();
  const Block x = converts ? steps_.converted(BufferId::a, step, width) : a;
  const Block y = converts ? steps_.converted(BufferId::b, step, width) : b;
  for (int product = 0; product < g.products(); ++product) {
    if (converts && !again) {
      tasks.push_back(
          {{Queue::compute, "convert", step, panels},
           Convert{{a, x}, {b, y}, {rows, cols}, steps_.inner_before(step) + depth.start, product, used}});
    }
    Task task{Queue::compute, name_if(of_c.elements() > 0, "multiply"), step};
    if (!converts) task.accesses = panels;
    if (!g.in_place) {
      const BufferAccess sum = BufferAccess::write(sum_buffer(number));
      task.accesses.push_back(first && !again ? sum : sum.of(steps_.lines_of(part)));
    }
    tasks.push_back({std::move(task), Multiply{x.select(part.rows, first_positions(x.cols.count)),
                                               y.select(first_positions(y.rows.count), part.cols),
                                               c.select(part.rows, part.cols), first, of_c, product, used}});
  }
}

void Round::reduce_and_store(Index block, Index slice) {
  const Fiber& layers = plan_.grid.along_k;
  const Share part = steps_.slice(slice);
  const Block from = steps_.sum(block).select(part.rows, part.cols);
  const BufferAccess reads_sum = BufferAccess::read(sum_buffer(block)).of(steps_.lines_of(part));
  const auto [rows, cols] = steps_.block(block).at(part);
  const auto store = [&](const Move& move, const BufferAccess& access) {
    const char* name = name_if(move.to.rows.count * move.to.cols.count > 0, "finish");
    tasks.push_back({{Queue::store, name, -1, {access}}, Finish{move}});
  };
  if (layers.size == 1) return store({from, {BufferId::c, rows, cols}}, reads_sum);

  Gather gather;
  Collective reduce{Collective::Kind::reduce, layers};
  Move mine{{}, {BufferId::c}};
  Index offset = geometry_.reduce_offset();
  const Axis& owners = plan_.c.layout.cols;
  const int grid_cols = plan_.grid.along_n.size;
  // The slice's tiles go to the layers in turn, so only as many layers take part as it has tiles.
  for (Index at = 0, turn = 0; at < cols.count && turn < layers.size; ++turn) {
    const int owner = owners.owner(cols[at]);
    const Runs owned = owners.owned(owner).within(cols.start, cols[cols.count - 1] + 1);
    const Block sent = steps_.reduced(offset, rows.count, owned.count);
    const Index bytes = rows.count * owned.count * sent.step;
    gather.moves.push_back({from.select(first_positions(rows.count), cols.positions_of(owned)), sent});
    append(reduce.segments, {owner / grid_cols, offset, bytes});
    if (owner / grid_cols == layers.place(steps_.worker)) mine = {sent, {BufferId::c, rows, owned}};
    offset += bytes;
    at += owned.run_from(0);
  }
  const BufferAccess fills = BufferAccess::write(reduce_buffer);
  tasks.push_back({{Queue::store, name_if(!gather.moves.empty(), "gather"), -1, {reads_sum, fills}}, gather});
  tasks.push_back({{Queue::comm, name_if(!reduce.segments.empty(), "reduce"), -1, {fills}, reduce}});
  store(mine, BufferAccess::read(reduce_buffer));
}

Runs prologue(Round& round, const Steps& steps, Index step) {
  const Index width = steps.geometry.width;
  Runs depth = steps.whole_depth();
  if (step >= steps.opening()) {
    if (steps.geometry.slots == 1) round.broadcast_panels(step, depth);
    return depth;
  }
  if (steps.plan.start == Start::own_tiles) {
    const Runs own = round.broadcast_and_multiply_own(step);
    const Runs before = depth.within(0, own.start);
    const Runs after = depth.within(own.start + own.count, width);
    if (steps.stretches(step, after).empty() && own.count > 0) return before;
    if (before.count > 0) round.multiply(step, before, steps.whole_block());
    return after;
  }
  for (const Index end : steps.ramp(step)) {
    round.broadcast_panels(step, depth.within(0, end));
    round.multiply(step, depth.within(0, end), steps.whole_block());
    depth = depth.within(end, width);
  }
  round.broadcast_panels(step, depth);
  return depth;
}

}  // namespace gridgemm::detail
