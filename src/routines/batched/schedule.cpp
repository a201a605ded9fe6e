#include "routines/batched/schedule.hpp"

#include <algorithm>
#include <utility>

//     for each stripe:
//       for each of its tiles:
//         for each step along k:
//           load what is not on the device, pack it, and multiply all the tile's pages in one call
//         check the tile, and store it or add it to the stripe's totals
//       add up the workers' totals, and store them

namespace gridgemm::detail {
namespace {

constexpr std::array along_k{TileBuffer::a, TileBuffer::b, TileBuffer::inner};

}  // namespace

BatchSchedule::BatchSchedule(const TileWork& work, Index tiles)
    : work_(work),
      steps_per_tile_(std::max<Index>(ceil_div(work.k, work.sizes.depth), 1)),
      steps_(std::max<Index>(tiles, 1) * steps_per_tile_),
      stripes_(ceil_div(work.pages, work.sizes.pages) * ceil_div(work.n, work.sizes.cols)) {}

void BatchSchedule::make_round(Index round) {
  const Index each = rounds() / stripes_;
  const Index number = round % each;
  tasks_.clear();
  // It starts and ends on the compute queue, so the batches before and after it may have the same scratch.
  if (round == 0) kernel(Kind::fence, nullptr);
  if (number == 0) begin_stripe(round / each);
  number < steps_ ? add_step(number % steps_per_tile_) : end_stripe();
  if (round + 1 == rounds()) kernel(Kind::fence, nullptr);
}

void BatchSchedule::begin_stripe(Index stripe) {
  const auto [pages, rows, cols, depth] = work_.sizes;
  const Index across = ceil_div(work_.n, cols);
  step_ = {.pages = Runs::range(0, work_.pages).slice(stripe / across * pages, pages),
           .kept = Runs::range(work_.kept.start, 0),
           .cols = Runs::range(0, work_.n).slice(stripe % across * cols, cols)};
  if (work_.reduces) kernel(Kind::clear_totals, nullptr);
}

void BatchSchedule::add_step(Index number) {
  if (number == 0) step_.kept = work_.tile_from(step_.kept.start + step_.kept.count);
  const Runs& kept = step_.kept;
  if (kept.count == 0) return;
  const Index first = work_.rows ? (*work_.rows)[kept.start] : kept.start;
  step_.rows = work_.rows ? Runs::range(first, (*work_.rows)[kept.start + kept.count - 1] + 1 - first) : kept;
  step_.depth =
      work_.has_b ? Runs::range(0, work_.k).slice(number * work_.sizes.depth, work_.sizes.depth) : step_.cols;
  step_.first = number == 0;
  step_.last = number + 1 == steps_per_tile_;

  load(TileBuffer::list);
  load(TileBuffer::c);
  if (work_.given && !work_.reduces) load(TileBuffer::result);
  for (const TileBuffer buffer : along_k) {
    const bool b_is_a = buffer == TileBuffer::b && work_.gram && step_.rows == step_.cols;
    if (!b_is_a && (work_.computes || !work_.check_reloads)) load(buffer);
  }
  if (work_.computes) {
    kernel(Kind::pack, "gather");
    kernel(Kind::multiply, "multiply");
  }
  if (step_.last && work_.checks) kernel(Kind::check, "check");
  if (step_.last && !work_.reduces) store();
  kernel(Kind::conclude, nullptr);
  for (const TileBuffer buffer : along_k) {
    if (step_.last && work_.check_reloads) loaded_.at(std::size_t(buffer)) = {};
  }
}

void BatchSchedule::end_stripe() {
  if (const int workers = work_.merging_workers; workers > 1) {
    if (work_.checks) kernel(Kind::merge_expected_totals, nullptr);
    Segment totals = work_.total;
    totals.bytes *= step_.pages.count * step_.cols.count;
    const Collective sum{Collective::Kind::reduce, {workers, 1, workers}, {totals}};
    tasks_.push_back({{Queue::comm, "reduce", -1, {BufferAccess::write(int(TileBuffer::totals))}, sum},
                      Kind::merge_totals});
  }
  if (work_.given) load(TileBuffer::result);
  kernel(Kind::finish_totals, "total");
  store();
}

void BatchSchedule::load(TileBuffer buffer) {
  if (!work_.streams(buffer)) return;
  const PageBlock block = work_.block(buffer, step_, step_.depth);
  if (std::exchange(loaded_.at(std::size_t(buffer)), block) != block)
    tasks_.push_back({{Queue::load, "pack", -1, {BufferAccess::write(int(buffer))}}, Kind::load, buffer});
}

void BatchSchedule::store() {
  if (work_.streams(TileBuffer::result) && !work_.given)
    tasks_.push_back(
        {{Queue::store, "finish", -1, {BufferAccess::read(int(TileBuffer::result))}}, Kind::store});
}

/// It declares only the buffers that another queue uses too. So a batch that is on the device needs no
/// events.
void BatchSchedule::kernel(Kind kind, const char* name) {
  Task& task = tasks_.emplace_back(BatchTask{{Queue::compute, name}, kind});
  const bool reloads = work_.check_reloads && step_.last && (kind == Kind::check || kind == Kind::conclude);
  const bool computes = !work_.given && (kind == Kind::multiply || kind == Kind::finish_totals);
  for (const TileBuffer buffer : streamed_buffers) {
    const bool writes = kind == Kind::fence || (computes && buffer == TileBuffer::result) ||
                        (reloads && std::ranges::count(along_k, buffer) > 0);
    if (work_.streams(buffer)) task.accesses.push_back({int(buffer), writes});
  }
  if (work_.merging_workers > 1) task.accesses.push_back(BufferAccess::write(int(TileBuffer::totals)));
}

PageBlock TileWork::block(TileBuffer buffer, const TileStep& step, const Runs& depth) const {
  const Runs one = Runs::range(0, 1);
  const Runs& some = operands.at(std::size_t(buffer)).shared ? one : step.pages;
  switch (buffer) {
    case TileBuffer::a:
      return {some, step.rows, depth};
    case TileBuffer::b:
      return {some, depth, step.cols};
    case TileBuffer::c:
      return {some, step.rows, c_is_column ? one : step.cols};
    case TileBuffer::inner:
      return {some, one, depth};
    case TileBuffer::result:
      return {some, reduces ? one : step.kept, step.cols};
    default:
      return {one, step.kept, one};
  }
}

Runs TileWork::tile_from(Index first) const {
  Index count = std::min(sizes.rows, kept.start + kept.count - first);
  if (rows && counts_all_rows && count > 0) {
    const auto list = rows->subspan(first, count);
    count = std::ranges::lower_bound(list, list.front() + sizes.rows) - list.begin();
  }
  return Runs::range(first, count);
}

Index TileWork::tiles_per_stripe() const {
  Index tiles = 0;
  for (Index first = kept.start; first < kept.start + kept.count; first += tile_from(first).count) ++tiles;
  return tiles;
}

}  // namespace gridgemm::detail
