#include "runtime/row_scan.hpp"

#include "runtime/staging.hpp"

namespace gridgemm::detail {

template <class Result>
void scan_rows(Team& team, const Matrix& matrix, std::span<const typename Result::Input> inputs,
               std::span<Result> totals, std::span<const int> row_inputs) {
  using Input = typename Result::Input;
  std::ranges::fill(totals, Result{});

  // A pinned chunk of the ring and the store queue's stage each hold a part's results, and then its inputs.
  const auto add = [&](Worker& worker, const Share& part, const View& values) {
    Device& device = worker.device();
    Worker::PinnedChunk& pinned_chunk = team.take_chunk(worker);
    std::byte* vectors = worker.stage(Queue::store);
    const Index split = part.rows.count * Index(sizeof(Result));
    Index end = split;
    const auto append = [&]<class T>(std::span<const T> all, const Runs& wanted) -> const T* {
      if (all.empty()) return nullptr;
      for (Index i = 0; i < wanted.count; ++i)
        reinterpret_cast<T*>(pinned_chunk.data + end)[i] = all[wanted[i]];
      return reinterpret_cast<T*>(vectors + std::exchange(end, end + wanted.count * Index(sizeof(T))));
    };
    const int* by_row = append(row_inputs, part.rows);
    const Input* by_column = append(inputs, part.cols);
    device.copy_bytes(Queue::load, pinned_chunk.data + split, vectors + split, end - split);
    device.scan_rows(Queue::load, values,
                     kernels::ScanFor<Result>{by_column, reinterpret_cast<Result*>(vectors), by_row});
    device.copy_bytes(Queue::load, vectors, pinned_chunk.data, split);
    pinned_chunk.used->record(Queue::load);
    pinned_chunk.afterwards = [totals, rows = part.rows,
                               results = reinterpret_cast<Result*>(pinned_chunk.data)] {
      for (Index i = 0; i < rows.count; ++i) totals[rows[i]].merge(results[i]);
    };
  };

  team.run([&] {
    if (matrix.resident()) {
      for (Worker& worker : team.workers()) {
        const Share share = matrix.layout().share(worker.number());
        if (share.elements() > 0) add(worker, share, matrix.view(worker, share.rows, share.cols));
      }
      return;
    }
    // Conjugating on the way takes the stage, except under a mask, whose zeros must not turn negative.
    const bool afterwards = matrix.operand().conjugate && (!matrix.mask() || matrix.store());
    const Matrix plain = afterwards ? matrix.conjugated() : matrix;
    for_each_chunk(team, plain, {}, [&](Worker& worker, const Share& part) {
      View values = View::dense(worker.stage(Queue::load), plain.type(), part.rows.count, part.cols.count,
                                plain.order());
      load(team, worker, Queue::load, plain, part, values);
      values.conjugate = afterwards;
      add(worker, part, values);
    });
  });
  team.comm().merge(totals);
}

template void scan_rows(Team&, const Matrix&, std::span<const kernels::RowStatistics::Input>,
                        std::span<kernels::RowStatistics>, std::span<const int>);
template void scan_rows(Team&, const Matrix&, std::span<const kernels::RowHash::Input>,
                        std::span<kernels::RowHash>, std::span<const int>);
template void scan_rows(Team&, const Matrix&, std::span<const kernels::RowSum::Input>,
                        std::span<kernels::RowSum>, std::span<const int>);

}  // namespace gridgemm::detail
