#include "routines/trsm/schedule.hpp"

namespace gridgemm::detail {
namespace {

// The scratch is slots of one size, which are also the tasks' buffers: two for panels, and one for the pieces
// of the panel that is on its way.
constexpr int panel_slots = 2;
constexpr int pieces_slot = panel_slots;
constexpr Index piece_alignment = 16;

int slot_of(Index step) { return int(step % panel_slots); }

TriangularTask::Apply step_of(const TriangularPlan& plan, Index step) {
  const bool lower = plan.triangle == Triangle::lower;
  const Runs all = Runs::range(0, plan.side());
  const Runs cols =
      all.slice((lower == plan.solves ? step : plan.steps() - 1 - step) * plan.panel, plan.panel);
  const Index end = cols.start + cols.count;
  const Runs rows = lower ? all.within(cols.start, all.count) : all.within(0, end);
  return {{{rows, cols},
           slot_of(step) * plan.slot_bytes(),
           View::aligned(nullptr, plan.type, rows.count, cols.count, plan.order).ld},
          {cols, lower ? all.within(end, all.count) : all.within(0, cols.start)}};
}

void fetch_panel(const TriangularPlan& plan, int worker, Index step, std::vector<TriangularTask>& tasks) {
  const PanelPiece panel = step_of(plan, step).panel;
  const BufferAccess fills_panel = BufferAccess::write(slot_of(step));
  if (plan.workers == 1) {
    tasks.push_back({{Queue::load, "pack", step, {fills_panel}}, TriangularTask::Pack{panel}});
    return;
  }

  Collective gather{Collective::Kind::broadcast, {plan.workers, 1, plan.workers}};
  TriangularTask::Unpack unpack{.to = panel};
  const auto within = [](const Runs& owned, const Runs& range) {
    return owned.within(range.start, range.start + range.count);
  };
  Index offset = pieces_slot * plan.slot_bytes();
  for (int owner = 0; owner < plan.workers; ++owner) {
    const Share owned = plan.layout.share(owner);
    const Share part{within(owned.rows, panel.part.rows), within(owned.cols, panel.part.cols)};
    if (part.elements() == 0) continue;
    const View array = View::dense(nullptr, plan.type, part.rows.count, part.cols.count, plan.order);
    unpack.from.push_back({part, offset, array.ld});
    gather.segments.push_back({owner, offset, round_up(array.bytes(), piece_alignment)});
    offset += gather.segments.back().bytes;
    if (owner == worker) {
      tasks.push_back({{Queue::load, "pack", step, {BufferAccess::write(pieces_slot)}},
                       TriangularTask::Pack{unpack.from.back()}});
    }
  }
  tasks.push_back({{Queue::comm, "broadcast", step, {BufferAccess::write(pieces_slot)}, gather}});
  tasks.push_back({{Queue::store, "unpack", step, {BufferAccess::read(pieces_slot), fills_panel}}, unpack});
}

}  // namespace

Index TriangularPlan::slot_bytes() const {
  return round_up(padded(side()) * padded(panel) * size_of(type) + piece_alignment * workers, 256);
}

Index TriangularPlan::scratch_bytes() const { return (panel_slots + (workers > 1 ? 1 : 0)) * slot_bytes(); }

// An update is issued before the transfer that it hides, as that may block the host.
std::vector<TriangularTask> triangular_round(const TriangularPlan& plan, int worker, Index round) {
  std::vector<TriangularTask> tasks;
  if (const Index step = round - 1; step >= 0)
    tasks.push_back(
        {{Queue::compute, "update", step, {BufferAccess::read(slot_of(step))}}, step_of(plan, step)});
  if (round < plan.steps()) fetch_panel(plan, worker, round, tasks);
  return tasks;
}

}  // namespace gridgemm::detail
