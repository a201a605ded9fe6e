#include "driver/copy.hpp"

#include "check/fingerprint.hpp"
#include "driver/job.hpp"
#include "driver/orientation.hpp"
#include "io/compression/decoding.hpp"
#include "routines/gemm/planner/fixed_layouts.hpp"
#include "runtime/redistribute.hpp"
#include "runtime/staging.hpp"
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

/// Whether only load() and store() can reach its elements.
bool streams(const Matrix& matrix) { return matrix.store() || matrix.mask(); }

/// Whether it is such a matrix, and each worker can reach its part of it in that layout.
bool streams_in(const Matrix& stored, const Distribution& layout) {
  return streams(stored) && (is_loose(stored) || same_placement(stored.layout(), layout));
}

Matrix streaming_in(const Matrix& stored, const Distribution& layout) {
  return stored.store() ? stored.laid_out(layout) : stored;
}

/// One of the two at most is masked, and both are on the devices, so this needs no chunks.
void copy_shares(Team& team, const Matrix& from, const Matrix& to) {
  team.run([&] {
    for (Worker& worker : team.workers()) {
      const Share own = to.layout().share(worker.number());
      to.mask() ? store(team, worker, from.view(worker, own.rows, own.cols), to, own)
                : load(team, worker, Queue::load, from, own, to.view(worker, own.rows, own.cols));
    }
  });
}

/// The matrix itself; or, if the devices cannot reach it, one like it that they can.
Matrix reachable(Team& team, const Matrix& matrix, bool with_values) {
  if (!streams(matrix)) return matrix;
  Matrix copy = allocate_like(team, matrix);
  if (with_values) read_matrix(team, matrix, copy);
  return copy;
}

}  // namespace

InputMatrix* compressed(const Matrix& matrix) {
  InputMatrix* const input = input_behind(matrix);
  return input != nullptr && input->decodes() ? input : nullptr;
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
  input->decode_for_all(team.comm(), {allocate, visit}, progress);
}

void copy_matrix(Context& context, const Matrix& from, const Matrix& to, const Progress& progress) {
  Team& team = context.team();
  context.reserve_staging();
  const bool on_devices = std::max(from.residence(), to.residence()) == Residence::device;
  if (on_devices && !(streams(from) && streams(to)) && same_placement(from.layout(), to.layout()))
    return copy_shares(team, from, to);
  if (!streams(to) && streams_in(from, to.layout()))
    return read_input(team, streaming_in(from, to.layout()), to, progress);
  const Matrix source = reachable(team, from, true);
  if (streams_in(to, from.layout()))
    return write_matrix(team, source, streaming_in(to, from.layout()), progress);
  const Matrix target = reachable(team, to, false);
  redistribute(team, source, target);
  if (streams(to)) write_matrix(team, target, to, progress);
}

void move_matrix(Context& context, const Matrix& from, const Matrix& to, bool check,
                 const Progress& progress) {
  copy_matrix(context, from, to, progress);
  if (check && !stays(from, to) && fingerprint(context.team(), from) != fingerprint(context.team(), to))
    require_ok({.ok = false, .fault = "a matrix changed on its way between workers"});
}

bool stays(const Matrix& x, const Matrix& y) {
  return same_placement(x.layout(), y.layout()) || streams_in(x, y.layout()) || streams_in(y, x.layout());
}

Matrix allocate_like(Team& team, const Matrix& matrix, Residence preferred) {
  try {
    return Matrix::allocate(team, {matrix.layout(), preferred, matrix.order()}, matrix.type());
  } catch (const Error& error) {
    if (!lacks_memory(error)) throw;
    return Matrix::allocate(team, {matrix.layout(), Residence::host, matrix.order()}, matrix.type());
  }
}

}  // namespace gridgemm::detail
