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
    const auto scan = [&](Worker& worker, const Share& part) {
      for_each_block(team, worker, matrix, part,
                     [&](const View& values, const Share& at) { add(worker, part.at(at), values); });
    };
    if (matrix.residence() != Residence::device) return for_each_chunk(team, matrix, {}, scan);
    for (Worker& worker : team.workers()) scan(worker, matrix.layout().share(worker.number()));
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
