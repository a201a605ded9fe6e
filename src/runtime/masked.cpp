#include "runtime/masked.hpp"

#include "kernels/triangle/masked_copy.hpp"
#include "runtime/staging.hpp"

namespace gridgemm::detail {
namespace {

/// A store moves rectangles, so a part of it is taken in strips of columns. `visit` gets each strip's
/// positions in the part.
void for_each_strip(const Mask& mask, const Share& part,
                    const std::function<void(const Mask::Cut& rows, const Runs& cols)>& visit) {
  constexpr Index width = 256;
  for (Index col = 0; col < part.cols.count; col += width) {
    const Runs cols = Runs::range(0, part.cols.count).slice(col, width);
    visit(mask.cut(part.rows, part.cols[col], part.cols[col + cols.count - 1]), cols);
  }
}

/// Calls move(rows, column, their place in `dense`) for what the mask covers of each of the piece's columns.
template <class Move>
void for_each_column(const Mask& mask, const Share& piece, const View& dense, const Move& move) {
  for (Index j = 0; j < piece.cols.count; ++j) {
    const auto [inside, crossing, outside] = mask.cut(piece.rows, piece.cols[j], piece.cols[j]);
    const Index on_diagonal = mask.diagonal == OnDiagonal::one ? 0 : crossing.count;
    const Index first = mask.triangle == Triangle::upper ? 0 : inside.start - on_diagonal;
    if (const Runs rows = piece.rows.slice(first, inside.count + on_diagonal); rows.count > 0)
      move(rows, Runs::range(piece.cols[j], 1), dense.data + dense.offset(first, j) * size_of(dense.type));
  }
}

/// Calls visit(positions, pinned chunk, a view of it) for pieces that cover these positions.
template <class Visit>
void through_ring(Team& team, Worker& worker, const Matrix& matrix, const Share& positions,
                  const Visit& visit) {
  const Chunks chunks = chunks_of(team, matrix, positions);
  for (Index i = 0; i < chunks.size(); ++i) {
    const Share at = positions.at(chunks[i]);
    Worker::PinnedChunk& pinned_chunk = team.take_chunk(worker);
    visit(at, pinned_chunk,
          View::dense(pinned_chunk.data, matrix.type(), at.rows.count, at.cols.count, Order::column_major));
  }
}

}  // namespace

void load_masked(Team& team, Worker& worker, Queue queue, const Matrix& from, const Mask& mask,
                 const Share& part, const View& to) {
  Device& device = worker.device();
  if (!from.store())
    return device.copy_triangle(
        queue, {from.view(worker, part.rows, part.cols), to, part.rows, part.cols, mask, true});
  if (from.order() == Order::row_major)
    return load_masked(team, worker, queue, from.transposed(), mask.transposed(), {part.cols, part.rows},
                       to.transposed());

  for_each_strip(mask, part, [&](const Mask::Cut& rows, const Runs& cols) {
    if (rows.inside.count > 0)
      load(team, worker, queue, from, part.at({rows.inside, cols}), to.select(rows.inside, cols));
    device.scale(queue, to.select(rows.outside, cols), 0);
    through_ring(team, worker, from, {rows.crossing, cols},
                 [&](const Share& at, Worker::PinnedChunk& pinned_chunk, View dense) {
                   const Share piece = part.at(at);
                   for_each_column(mask, piece, dense, [&](auto... line) { from.read(line...); });
                   dense.conjugate = from.operand().conjugate;
                   device.copy_triangle(
                       queue, {dense, to.select(at.rows, at.cols), piece.rows, piece.cols, mask, true});
                   pinned_chunk.used->record(queue);
                 });
  });
}

void store_masked(Team& team, Worker& worker, const View& from, const Matrix& to, const Mask& mask,
                  const Share& part) {
  Device& device = worker.device();
  if (!to.store())
    return device.copy_triangle(Queue::store,
                                {from, to.view(worker, part.rows, part.cols), part.rows, part.cols, mask});
  if (to.order() == Order::row_major)
    return store_masked(team, worker, from.transposed(), to.transposed(), mask.transposed(),
                        {part.cols, part.rows});

  for_each_strip(mask, part, [&](const Mask::Cut& rows, const Runs& cols) {
    if (rows.inside.count > 0)
      store(team, worker, from.select(rows.inside, cols), to, part.at({rows.inside, cols}));
    through_ring(team, worker, to, {rows.crossing, cols},
                 [&](const Share& at, Worker::PinnedChunk& pinned_chunk, const View& dense) {
                   const Share piece = part.at(at);
                   device.copy_triangle(Queue::store,
                                        {from.select(at.rows, at.cols), dense, piece.rows, piece.cols, mask});
                   pinned_chunk.used->record(Queue::store);
                   pinned_chunk.afterwards = [to, mask, piece, dense] {
                     for_each_column(mask, piece, dense, [&](auto... line) { to.write(line...); });
                   };
                 });
  });
}

}  // namespace gridgemm::detail
