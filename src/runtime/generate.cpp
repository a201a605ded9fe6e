#include "runtime/generate.hpp"

#include "runtime/staging.hpp"
#include "runtime/storage.hpp"

namespace gridgemm::detail {

void fill_random(Team& team, const Matrix& matrix, kernels::Draw draw, const Progress& progress) {
  write_chunks(team, matrix, progress, [&](Worker& worker, const Matrix& to, const Share& part) {
    const View values =
        View::dense(worker.stage(Queue::store), to.type(), part.rows.count, part.cols.count, to.order());
    worker.device().fill_random(Queue::store, values, part.rows, part.cols, draw);
    store(team, worker, values, to, part);
  });
}

}  // namespace gridgemm::detail
