#include "runtime/diagonal.hpp"

#include <bit>

#include "kernels/check/sums.hpp"

namespace gridgemm::detail {
namespace {

/// An entry's bits on the rank that owns it, and zeros on the others. Adding would lose the sign of a zero.
struct EntryBits {
  std::uint64_t re = 0;
  std::uint64_t im = 0;

  void merge(const EntryBits& other) {
    re |= other.re;
    im |= other.im;
  }
};

/// From a row that the host can read.
void keep(const View& row, EntryBits* to) {
  const auto pages = kernels::Pages::of(row, 1, 0);
  for (Index j = 0; j < row.cols.count; ++j) {
    const kernels::Wide entry = kernels::widened(pages, 0, 0, j);
    to[j] = {std::bit_cast<std::uint64_t>(entry.re), std::bit_cast<std::uint64_t>(entry.im)};
  }
}

}  // namespace

std::vector<DiagonalRun> diagonal_runs(const Matrix& matrix, const Worker& worker, Index longest) {
  const auto [rows, cols] = matrix.layout().share(worker.number());
  std::vector<DiagonalRun> runs;
  for (Index i = 0, j = 0; i < rows.count && j < cols.count;) {
    if (rows[i] < cols[j]) {
      i = rows.count_below(cols[j]);
    } else if (cols[j] < rows[i]) {
      j = cols.count_below(rows[i]);
    } else {
      const Runs run = Runs::range(rows[i], std::min({rows.run_from(i), cols.run_from(j), longest}));
      const View square = matrix.view(worker, run, run);
      View entries = View::dense(square.origin(), square.type, 1, run.count, Order::column_major);
      entries.ld = square.ld + 1;
      entries.conjugate = square.conjugate;
      runs.push_back({run.start, entries});
      i += run.count;
      j += run.count;
    }
  }
  return runs;
}

std::vector<Scalar> diagonal_of(Team& team, const Matrix& matrix) {
  std::vector<EntryBits> bits(std::min(matrix.rows(), matrix.cols()));
  team.run([&] {
    for (Worker& worker : team.workers()) {
      for (const DiagonalRun& run : diagonal_runs(matrix, worker, team.chunk() / size_of(matrix.type()))) {
        EntryBits* const to = bits.data() + run.start;
        if (matrix.residence() != Residence::device) {
          keep(run.entries, to);
          continue;
        }
        Worker::PinnedChunk& pinned_chunk = team.take_chunk(worker);
        const View row =
            View::dense(pinned_chunk.data, matrix.type(), 1, run.entries.cols.count, Order::column_major);
        worker.device().copy(Queue::store, run.entries, row);
        pinned_chunk.used->record(Queue::store);
        pinned_chunk.afterwards = [row, to] { keep(row, to); };
      }
    }
  });
  team.comm().merge(std::span(bits));

  std::vector<Scalar> entries;
  entries.reserve(bits.size());
  for (const auto [re, im] : bits) entries.emplace_back(std::bit_cast<double>(re), std::bit_cast<double>(im));
  return entries;
}

}  // namespace gridgemm::detail
