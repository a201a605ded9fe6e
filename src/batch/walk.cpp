#include "batch/walk.hpp"

#include <cstring>

namespace gridgemm::detail {

Walk::Walk(const Job& job) : job_(job), k_(job.tiling.multiplies ? job.batch.a.cols : 0) {}

Index Walk::stripes() const {
  return ceil_div(job_.piece.pages.count, job_.tiling.pages) *
         ceil_div(job_.batch.shape().n, job_.tiling.cols);
}

void Walk::begin(Index stripe) {
  const Tiling& tiling = job_.tiling;
  const Index n = job_.batch.shape().n;
  const Index across = ceil_div(n, tiling.cols);
  pages_ = Runs::range(0, job_.piece.pages.count).slice(stripe / across * tiling.pages, tiling.pages);
  cols_ = Runs::range(0, n).slice(stripe % across * tiling.cols, tiling.cols);
  if (job_.batch.reduce != Reduction::none) device().pages().run(kernels::Gathering{totals()});
  enter_tile(job_.piece.kept.start);
}

void Walk::enter_tile(Index first_kept) {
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
  if (job_.inspector != nullptr)
    job_.inspector->move_to({job_.batch.name, job_.piece.pages.at(pages_), kept_.start, cols_.start});
}

void Walk::conclude() {
  if (job_.inspector != nullptr) job_.inspector->settle();
  if (last_step()) return enter_tile(kept_.start + kept_.count);
  depth_ = Runs::range(0, k_).slice(depth_.start + depth_.count, job_.tiling.depth);
}

Party Walk::offer_totals() {
  order(Queue::compute, Queue::comm);
  segment_ = {0, job_.tiling.offset(Slot::totals), pages() * cols_.count * size_of(totals().type)};
  return {job_.worker.endpoint(), job_.worker.scratch(), {&segment_, 1}};
}

void Walk::end(bool merged) {
  if (merged) {
    order(Queue::comm, Queue::compute);
    await();  // the transport may have used the bounce buffer
  }
  if (!job_.piece.result || job_.batch.reduce == Reduction::none) return;
  gather({result(), totals()}, "the totals");
  deliver();
  if (job_.inspector != nullptr) job_.inspector->settle();
}

void Walk::order(Queue first, Queue then) const {
  Event& marker = job_.worker.marker(first);
  marker.record(first);
  marker.hold(then);
}

void Walk::await() const {
  job_.worker.marker(Queue::compute).record(Queue::compute);
  job_.team.await(job_.worker.marker(Queue::compute));
}

kernels::Pages Walk::fetch(Slot slot, const std::optional<Source>& source, const Runs& rows,
                           const Runs& cols) {
  if (!source) return {};
  const Block block{source->pages.count == 1 ? Runs::range(0, 1) : pages_, rows, cols};
  if (!source->resident() && std::exchange(loaded_.at(std::size_t(slot)), block) != block) {
    order(Queue::compute, Queue::load);
    job_.worker.timeline().open(Queue::load, "pack");
    source->load(job_.team, job_.worker, block, memory(slot));
    job_.worker.timeline().close();
    order(Queue::load, Queue::compute);
  }
  return source->place(job_.worker, block, memory(slot));
}

kernels::Pages Walk::kept_rows(const Pages& block) {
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

kernels::Pages Walk::a() { return kept_rows(fetch(Slot::a, job_.piece.a, rows_, depth())); }
kernels::Pages Walk::b() {
  if (!job_.batch.gram || rows_ != cols_) return fetch(Slot::b, job_.piece.b, depth_, cols_);
  return turned(a(), *job_.batch.gram);
}

kernels::Pages Walk::turned(const Pages& pages, Op op) {
  Pages result = pages.transposed();
  result.conjugate = pages.conjugate != (op == Op::c);
  return result;
}
kernels::Pages Walk::inner() { return fetch(Slot::inner, job_.piece.inner, Runs::range(0, 1), depth()); }

kernels::Pages Walk::c() {
  const bool one_column = job_.piece.c && job_.piece.c->stack.cols == 1;
  return kept_rows(fetch(Slot::c, job_.piece.c, rows_, one_column ? Runs::range(0, 1) : cols_));
}

Block Walk::result_block() const {
  return {pages_, job_.batch.reduce == Reduction::none ? kept_ : Runs::range(0, 1), cols_};
}

kernels::Pages Walk::result() {
  if (job_.tiling.terms.given) return fetch(Slot::result, job_.piece.result, kept_, cols_);
  return job_.piece.result->place(job_.worker, result_block(), memory(Slot::result));
}

void Walk::deliver() {
  if (job_.piece.result->resident() || job_.tiling.terms.given) return;
  order(Queue::compute, Queue::store);
  job_.worker.timeline().open(Queue::store, "finish");
  job_.piece.result->store(job_.team, job_.worker, result_block(), memory(Slot::result));
  job_.worker.timeline().close();
  order(Queue::store, Queue::compute);
}

void Walk::gather(const kernels::Gathering& work, const char* what) const {
  job_.worker.timeline().open(Queue::compute, "gather");
  device().pages().run(work);
  job_.worker.timeline().close();
  if (job_.inspector != nullptr) job_.inspector->audit(work, what);
}

kernels::Pages Walk::total(const Pages& from, bool squares, std::byte* to) const {
  if (from.data == nullptr) return {};
  const kernels::Totalling work{
      Pages::dense(to, kernels::total_type(from.type, squares), from.count, 1, from.cols, Order::row_major),
      from, squares, memory(Slot::strips), job_.tiling.bytes(Slot::strips)};
  job_.worker.timeline().open(Queue::compute, "total");
  device().pages().run(work);
  job_.worker.timeline().close();
  if (job_.inspector != nullptr) job_.inspector->audit(work);
  return work.to;
}

kernels::Pages Walk::totals() const {
  return Pages::dense(memory(Slot::totals),
                      kernels::total_type(job_.batch.type(), job_.batch.reduce == Reduction::sumsq), pages(),
                      1, cols_.count, Order::row_major);
}

void Walk::add_to_totals(const Pages& from, bool squares) const {
  device().pages().run(kernels::Gathering{
      .to = totals(), .from = total(from, squares, memory(Slot::partial)), .added = totals()});
}

}  // namespace gridgemm::detail
