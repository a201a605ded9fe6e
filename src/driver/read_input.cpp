#include "driver/read_input.hpp"

#include "driver/orientation.hpp"
#include "io/compression/decoding.hpp"
#include "runtime/storage.hpp"

namespace gridgemm::detail {
namespace {

/// Copies what the workers own of some rows and a range of columns.
void keep_shares(Team& team, const Runs& rows, const Runs& cols, const View& values, const Matrix& to) {
  team.run([&] {
    for (Worker& worker : team.workers()) {
      const Share own = to.layout().share(worker.number());
      const Runs across = own.cols.within(cols.start, cols.start + cols.count);
      for (Index i = 0; i < rows.count && across.count > 0; i += rows.run_from(i)) {
        const Runs down = own.rows.within(rows[i], rows[i] + rows.run_from(i));
        if (down.count == 0) continue;
        worker.device().copy(Queue::load,
                             values.select(down.shifted(i - rows[i]), across.shifted(-cols.start)),
                             to.view(worker, down, across));
      }
    }
  });
}

}  // namespace

InputMatrix* compressed(const Matrix& matrix) {
  InputMatrix* const input = input_behind(matrix);
  return input != nullptr && io::decodes(*input) ? input : nullptr;
}

bool is_whole(const Matrix& stored) {
  const Store::Header header = stored.store()->header();
  return stored.store().get() == input_behind(stored) &&
         stored.rows() * stored.cols() == header.rows * header.cols;
}

void read_input(Team& team, const Matrix& from, const Matrix& to, const Progress& progress) {
  InputMatrix* const input = compressed(from);
  if (input == nullptr || !is_whole(from)) return read_matrix(team, from, to, progress);
  const Matrix target = from.order() == Order::row_major ? to : to.transposed();
  const auto allocate = [&](Index bytes) { return team.workers().front().device().allocate_pinned(bytes); };
  const auto visit = [&](const Runs& rows, const Runs& cols, std::byte* dense) {
    View values = View::dense(dense, from.type(), rows.count, cols.count, Order::row_major);
    values.conjugate = from.operand().conjugate;
    keep_shares(team, rows, cols, values, target);
  };
  io::decode_for_all(team.comm(), *input, {allocate, visit}, progress);
}

}  // namespace gridgemm::detail
