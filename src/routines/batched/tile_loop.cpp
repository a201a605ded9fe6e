#include "routines/batched/tile_loop.hpp"

#include <cstring>

#include "backend/page_kernels.hpp"
#include "core/error.hpp"

namespace gridgemm::detail {

std::size_t TileLoop::make_round(Index round) {
  schedule_.make_round(round);
  return schedule_.tasks().size();
}

void TileLoop::issue(std::size_t number) {
  using enum BatchTask::Kind;
  const BatchTask& task = schedule_.tasks()[number];
  switch (task.kind) {
    case load:
      return this->load(task.buffer, work().block(task.buffer, step(), depth()));
    case clear_totals:
      return this->clear_totals();
    case pack:
      return this->pack();
    case multiply:
      return this->multiply();
    case check:
      return this->check();
    case store:
      return job_.part.result->store(job_.team, worker, work().block(TileBuffer::result, step(), {}),
                                     memory(TileBuffer::result));
    case conclude:
      return this->conclude();
    case merge_expected_totals:
      return this->merge_expected_totals();
    case finish_totals:
      return this->finish_totals();
    case fence:
    case merge_totals:
      return;
  }
}

void TileLoop::clear_totals() {
  device().pages().run(kernels::Gathering{totals()});
  if (!checks()) return;
  const bool squares = job_.batch.reduce == Reduction::sumsq && !job_.tiling.terms.fused;
  expected_.emplace(device(), memory(TileBuffer::expected), pages(), cols().count,
                    ExpectedTotals::Kind{!squares || work().given, squares});
}

void TileLoop::finish_totals() {
  if (work().merging_workers > 1) await();  // the transport may have used the bounce buffer
  if (!job_.part.result) return;
  if (!work().given) gather({result(), totals()});
  if (checks()) judge_totals();
}

PartialSums TileLoop::partial_sums() const {
  return {job_.batch.type(), device().is_host(), job_.tiling.rows * job_.tiling.cols, work().k};
}

Index* TileLoop::cleared_flag() const {
  auto* const flag = reinterpret_cast<Index*>(worker.endpoint().bounce.data());
  *flag = 0;
  return flag;
}

bool TileLoop::flag_is_set() const {
  await();
  return *reinterpret_cast<const Index*>(worker.endpoint().bounce.data()) != 0;
}

void TileLoop::await() const {
  worker.marker(Queue::compute).record(Queue::compute);
  job_.team.await(worker.marker(Queue::compute));
}

void TileLoop::load(TileBuffer buffer, const PageBlock& block) {
  loaded_.at(std::size_t(buffer)) = block;
  if (buffer != TileBuffer::list)
    return job_.part.source(buffer)->load(job_.team, worker, block, memory(buffer));
  const auto list = std::as_bytes(job_.batch.rows->subspan(block.rows.start, block.rows.count));
  for (Index done = 0; done < std::ssize(list); done += job_.team.chunk()) {
    const Index bytes = std::min(job_.team.chunk(), std::ssize(list) - done);
    Worker::PinnedChunk& pinned_chunk = job_.team.take_chunk(worker);
    std::memcpy(pinned_chunk.data, list.data() + done, bytes);
    device().copy_bytes(Queue::load, pinned_chunk.data, memory(buffer) + done, bytes);
    pinned_chunk.used->record(Queue::load);
  }
}

kernels::Pages TileLoop::fetch(TileBuffer buffer, const Runs& depth) {
  const std::optional<Source>& source = job_.part.source(buffer);
  if (!source) return {};
  const PageBlock block = work().block(buffer, step(), depth);
  const bool output = buffer == TileBuffer::result && !work().given;
  if (work().streams(buffer) && !output && loaded_.at(std::size_t(buffer)) != block) {
    if (!work().check_reloads) throw failure("a batch's schedule has not loaded a block");
    // What the check reads depends on what it finds, so its task borrows the load queue, and joins it again.
    worker.marker(Queue::compute).record(Queue::compute);
    worker.marker(Queue::compute).hold(Queue::load);
    load(buffer, block);
    worker.marker(Queue::load).record(Queue::load);
    worker.marker(Queue::load).hold(Queue::compute);
  }
  return source->place(worker, block, memory(buffer));
}

kernels::Pages TileLoop::kept_rows(const Pages& block) const {
  if (!job_.batch.rows || block.data == nullptr) return block;
  return block.pick(reinterpret_cast<const Index*>(memory(TileBuffer::list)), rows(), step().rows.start);
}

kernels::Pages TileLoop::a(const Runs& depth) { return kept_rows(fetch(TileBuffer::a, depth)); }

kernels::Pages TileLoop::b(const Runs& depth) {
  if (!job_.batch.gram || step().rows != cols()) return fetch(TileBuffer::b, depth);
  return turned(a(depth), *job_.batch.gram);
}

kernels::Pages TileLoop::c() { return kept_rows(fetch(TileBuffer::c, {})); }
kernels::Pages TileLoop::inner(const Runs& depth) { return fetch(TileBuffer::inner, depth); }
kernels::Pages TileLoop::result() { return fetch(TileBuffer::result, {}); }

kernels::Pages TileLoop::turned(const Pages& pages, Op op) {
  Pages result = pages.transposed();
  result.conjugate = pages.conjugate != (op == Op::c);
  return result;
}

void TileLoop::gather(const kernels::Gathering& how) const { device().pages().run(how); }

void TileLoop::total(kernels::Totalling how) const {
  how.workspace = memory(TileBuffer::strips);
  how.workspace_bytes = job_.tiling.bytes(TileBuffer::strips);
  device().pages().run(how);
}

// The first rows of all pages come first, as only those go to other workers.
kernels::Pages TileLoop::totals() const {
  const Type type = kernels::total_type(job_.batch.type(), job_.batch.reduce == Reduction::sumsq);
  return {memory(TileBuffer::totals), type, pages(), 2, cols().count, pages() == 1 ? 0 : cols().count,
          pages() * cols().count,     1};
}

}  // namespace gridgemm::detail
