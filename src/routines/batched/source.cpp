#include "routines/batched/source.hpp"

#include "runtime/staging.hpp"

namespace gridgemm::detail {
namespace {

bool holds(const Runs& owned, const Runs& range) {
  return owned.within(range.start, range.start + range.count).count == range.count;
}

}  // namespace

bool Source::within_reach(int worker, const Runs& rows) const {
  if (stack.matrix.store() && stack.matrix.store()->whole()) return true;
  const Share own = stack.matrix.layout().share(worker);
  const Runs cols = Runs::range(0, stack.cols);
  if (stack.pages == 1) return holds(own.rows, rows) && holds(own.cols, cols);
  const Runs& own_lines = stack.downward() ? own.rows : own.cols;
  const Index each = stack.downward() ? stack.rows : stack.cols;
  const Runs lines{pages.start * each, pages.count * each, pages.first * each, pages.run * each,
                   pages.gap * each};
  return (stack.downward() ? holds(own.cols, cols) : holds(own.rows, rows)) &&
         (pages.contiguous() ? holds(own_lines, lines) : own_lines == lines);
}

void Source::for_each_rectangle(const PageBlock& block,
                                const std::function<void(const Share&, const Share&)>& visit) const {
  const bool down = stack.downward();
  const Runs rows = block.rows.shifted(-first_row);
  const Runs& along = down ? rows : block.cols;
  const Runs& across = down ? block.cols : rows;
  const Index each = down ? stack.rows : stack.cols;
  const auto share = [&](Index start, Index count, const Runs& other) {
    return down ? Share{Runs::range(start, count), other} : Share{other, Runs::range(start, count)};
  };
  const Runs wanted = pages.at(positions(block));
  for (Index done = 0, run = 0; done < wanted.count; done += run) {
    run = along.count == each ? wanted.run_from(done) : 1;
    visit(share(wanted[done] * each + along.start, run * along.count, across),
          share(done * along.count, run * along.count, Runs::range(0, across.count)));
  }
}

View Source::dense(const PageBlock& block, std::byte* buffer) const {
  const Index count = positions(block).count;
  return View::dense(buffer, stack.matrix.type(), block.rows.count * (stack.downward() ? count : 1),
                     block.cols.count * (stack.downward() ? 1 : count), stack.matrix.order());
}

kernels::Pages Source::place(const Worker& worker, const PageBlock& block, std::byte* buffer) const {
  const Runs wanted = positions(block);
  if (!resident()) {
    return kernels::Pages::dense(buffer, stack.matrix.type(), wanted.count, block.rows.count,
                                 block.cols.count, stack.matrix.order());
  }
  const Index each = stack.downward() ? stack.rows : stack.cols;
  const Index line = pages[wanted.start] * each;
  const View first = stack.matrix.view(worker, block.rows.shifted((stack.downward() ? line : 0) - first_row),
                                       block.cols.shifted(stack.downward() ? 0 : line));
  return kernels::Pages::of(first, wanted.count, each);
}

void Source::load(Team& team, Worker& worker, const PageBlock& block, std::byte* buffer) const {
  for_each_rectangle(block, [&](const Share& part, const Share& at) {
    detail::load(team, worker, Queue::load, stack.matrix, part,
                 dense(block, buffer).select(at.rows, at.cols));
  });
}

void Source::store(Team& team, Worker& worker, const PageBlock& block, std::byte* buffer) const {
  for_each_rectangle(block, [&](const Share& part, const Share& at) {
    detail::store(team, worker, dense(block, buffer).select(at.rows, at.cols), stack.matrix, part);
  });
}

}  // namespace gridgemm::detail
