#include "routines/batched/tile_loop.hpp"

#include <cstring>

#include "backend/page_kernels.hpp"

namespace gridgemm::detail {

TileLoop::TileLoop(const Job& job) : job_(job), k_(job.tiling.multiplies ? job.batch.a.cols : 0) {}

Index TileLoop::stripes() const {
  return ceil_div(job_.piece.pages.count, job_.tiling.pages) *
         ceil_div(job_.batch.shape().n, job_.tiling.cols);
}

void TileLoop::begin(Index stripe) {
  const Tiling& tiling = job_.tiling;
  const Index n = job_.batch.shape().n;
  const Index across = ceil_div(n, tiling.cols);
  pages_ = Runs::range(0, job_.piece.pages.count).slice(stripe / across * tiling.pages, tiling.pages);
  cols_ = Runs::range(0, n).slice(stripe % across * tiling.cols, tiling.cols);
  if (const Reduction reduce = job_.batch.reduce; reduce != Reduction::none) {
    device().pages().run(kernels::Gathering{totals()});
    const bool squares = reduce == Reduction::sumsq && !tiling.terms.fused;
    if (checks()) {
      expected_.emplace(device(), memory(Slot::expected), pages(), cols_.count,
                        ExpectedTotals::Kind{!squares || tiling.terms.given.has_value(), squares});
    }
  }
  enter_tile(job_.piece.kept.start);
}

void TileLoop::enter_tile(Index first_kept) {
  const Runs& all = job_.piece.kept;
  rows_ = kept_ = all.slice(first_kept - all.start, job_.tiling.rows);
  depth_ = Runs::range(0, k_).slice(0, job_.tiling.depth);
  if (job_.batch.rows && busy()) {
    auto list = job_.batch.rows->subspan(kept_.start, kept_.count);
    if (job_.tiling.streams_rows)
      list = {list.begin(), std::ranges::lower_bound(list, list.front() + job_.tiling.rows)};
    kept_ = Runs::range(kept_.start, std::ssize(list));
    rows_ = Runs::range(list.front(), list.back() + 1 - list.front());
  }
}

void TileLoop::conclude() {
  conclude_step();
  if (last_step()) return enter_tile(kept_.start + kept_.count);
  depth_ = Runs::range(0, k_).slice(depth_.start + depth_.count, job_.tiling.depth);
}

CollectiveArgs TileLoop::offer_totals() {
  order(Queue::compute, Queue::comm);
  segment_ = {0, job_.tiling.offset(Slot::totals), pages() * cols_.count * size_of(totals().type)};
  return {job_.worker.endpoint(), job_.worker.scratch(), {&segment_, 1}};
}

void TileLoop::end(bool merged) {
  if (merged) {
    order(Queue::comm, Queue::compute);
    await();  // the transport may have used the bounce buffer
  }
  if (!job_.piece.result || job_.batch.reduce == Reduction::none) return;
  if (!job_.tiling.terms.given) gather({result(), totals()});
  if (checks()) judge_totals();
  deliver();
}

Sweeps TileLoop::sweeps() const {
  return {job_.batch.type(), device().is_host(), job_.tiling.rows * job_.tiling.cols, k_};
}

Index* TileLoop::cleared_flag() const {
  auto* const flag = reinterpret_cast<Index*>(job_.worker.endpoint().bounce.data());
  *flag = 0;
  return flag;
}

bool TileLoop::flag_is_set() const {
  await();
  return *reinterpret_cast<const Index*>(job_.worker.endpoint().bounce.data()) != 0;
}

void TileLoop::order(Queue first, Queue then) const {
  Event& marker = job_.worker.marker(first);
  marker.record(first);
  marker.hold(then);
}

void TileLoop::await() const {
  job_.worker.marker(Queue::compute).record(Queue::compute);
  job_.team.await(job_.worker.marker(Queue::compute));
}

kernels::Pages TileLoop::fetch(Slot slot, const std::optional<Source>& source, const Runs& rows,
                               const Runs& cols) {
  if (!source) return {};
  const PageBlock block{source->pages.count == 1 ? Runs::range(0, 1) : pages_, rows, cols};
  if (!source->resident() && std::exchange(loaded_.at(std::size_t(slot)), block) != block) {
    order(Queue::compute, Queue::load);
    job_.worker.timeline().open(Queue::load, "pack");
    source->load(job_.team, job_.worker, block, memory(slot));
    job_.worker.timeline().close();
    order(Queue::load, Queue::compute);
  }
  return source->place(job_.worker, block, memory(slot));
}

kernels::Pages TileLoop::kept_rows(const Pages& block) {
  if (!job_.batch.rows || block.data == nullptr) return block;
  if (std::exchange(listed_, kept_) != kept_) {
    order(Queue::compute, Queue::load);
    const auto list = std::as_bytes(job_.batch.rows->subspan(kept_.start, kept_.count));
    for (Index done = 0; done < std::ssize(list); done += job_.team.chunk()) {
      const Index bytes = std::min(job_.team.chunk(), std::ssize(list) - done);
      Worker::Slot& slot = job_.team.take_slot(job_.worker);
      std::memcpy(slot.data, list.data() + done, bytes);
      device().copy_bytes(Queue::load, slot.data, memory(Slot::list) + done, bytes);
      slot.used->record(Queue::load);
    }
    order(Queue::load, Queue::compute);
  }
  return block.pick(reinterpret_cast<const Index*>(memory(Slot::list)), kept_.count, rows_.start);
}

kernels::Pages TileLoop::a(const Runs& depth) {
  return kept_rows(fetch(Slot::a, job_.piece.a, rows_, depth));
}

kernels::Pages TileLoop::b(const Runs& depth) {
  if (!job_.batch.gram || rows_ != cols_) return fetch(Slot::b, job_.piece.b, depth, cols_);
  return turned(a(depth), *job_.batch.gram);
}

kernels::Pages TileLoop::turned(const Pages& pages, Op op) {
  Pages result = pages.transposed();
  result.conjugate = pages.conjugate != (op == Op::c);
  return result;
}

kernels::Pages TileLoop::inner(const Runs& depth) {
  return fetch(Slot::inner, job_.piece.inner, Runs::range(0, 1), depth);
}

kernels::Pages TileLoop::c() {
  const bool one_column = job_.piece.c && job_.piece.c->stack.cols == 1;
  return kept_rows(fetch(Slot::c, job_.piece.c, rows_, one_column ? Runs::range(0, 1) : cols_));
}

PageBlock TileLoop::result_block() const {
  return {pages_, job_.batch.reduce == Reduction::none ? kept_ : Runs::range(0, 1), cols_};
}

kernels::Pages TileLoop::result() {
  if (job_.tiling.terms.given) return fetch(Slot::result, job_.piece.result, result_block().rows, cols_);
  return job_.piece.result->place(job_.worker, result_block(), memory(Slot::result));
}

void TileLoop::deliver() {
  if (job_.piece.result->resident() || job_.tiling.terms.given) return;
  order(Queue::compute, Queue::store);
  job_.worker.timeline().open(Queue::store, "finish");
  job_.piece.result->store(job_.team, job_.worker, result_block(), memory(Slot::result));
  job_.worker.timeline().close();
  order(Queue::store, Queue::compute);
}

void TileLoop::gather(const kernels::Gathering& work) const {
  job_.worker.timeline().open(Queue::compute, "gather");
  device().pages().run(work);
  job_.worker.timeline().close();
}

void TileLoop::total(kernels::Totalling work) const {
  work.workspace = memory(Slot::strips);
  work.workspace_bytes = job_.tiling.bytes(Slot::strips);
  job_.worker.timeline().open(Queue::compute, "total");
  device().pages().run(work);
  job_.worker.timeline().close();
}

// The first rows of all pages come first, as only those go to other workers.
kernels::Pages TileLoop::totals() const {
  const Type type = kernels::total_type(job_.batch.type(), job_.batch.reduce == Reduction::sumsq);
  return {memory(Slot::totals),  type, pages(), 2, cols_.count, pages() == 1 ? 0 : cols_.count,
          pages() * cols_.count, 1};
}

}  // namespace gridgemm::detail
