#include "routines/algebra/elementwise.hpp"

#include <cstring>

#include "backend/page_kernels.hpp"
#include "runtime/diagonal.hpp"

namespace gridgemm::detail {
namespace {

using kernels::Pages;

Pages pages_of(const View& view) { return Pages::of(view, 1, 0); }

Pages share_of(const Matrix& matrix, const Worker& worker) {
  const Share own = matrix.layout().share(worker.number());
  return own.elements() == 0 ? Pages{} : pages_of(matrix.view(worker, own.rows, own.cols));
}

/// Brings the value to the worker's device, as pages that repeat it.
Pages constant(Team& team, Worker& worker, Scalar value) {
  Worker::PinnedChunk& pinned_chunk = team.take_chunk(worker);
  std::memcpy(pinned_chunk.data, &value, sizeof value);
  worker.device().copy_bytes(Queue::compute, pinned_chunk.data, worker.stage(Queue::load), sizeof value);
  pinned_chunk.used->record(Queue::compute);
  return {worker.stage(Queue::load), Type::c128, 1, 1, 1};
}

}  // namespace

void combine_shares(Team& team, std::span<const ScaledMatrix> terms, const Matrix& to) {
  team.run([&] {
    for (Worker& worker : team.workers()) {
      // A GPU is fastest on contiguous columns.
      const auto share = [&](const Matrix& matrix) {
        return share_of(to.order() == Order::row_major ? matrix.transposed() : matrix, worker);
      };
      kernels::Gathering work{
          .to = share(to), .from = share(terms[0].matrix), .alpha = wide(terms[0].factor)};
      if (terms.size() > 1) {
        work.added = share(terms[1].matrix);
        work.beta = wide(terms[1].factor);
      }
      if (!work.to.empty()) worker.device().pages().run(work);
    }
  });
}

void fill(Team& team, const Matrix& to, Scalar value) {
  team.run([&] {
    for (Worker& worker : team.workers()) {
      if (const Pages share = share_of(to, worker); !share.empty())
        worker.device().pages().run(kernels::Gathering{.to = share, .from = constant(team, worker, value)});
    }
  });
}

void fill_diagonal(Team& team, const Matrix& to, Scalar value) {
  team.run([&] {
    for (Worker& worker : team.workers()) {
      const Pages from = constant(team, worker, value);
      for (const DiagonalRun& run : diagonal_runs(to, worker, to.rows()))
        worker.device().pages().run(kernels::Gathering{.to = pages_of(run.entries), .from = from});
    }
  });
}

}  // namespace gridgemm::detail
