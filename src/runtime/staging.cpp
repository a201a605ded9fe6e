#include "runtime/staging.hpp"

#include <bit>

#include "runtime/masked.hpp"

namespace gridgemm::detail {
namespace {

View dense(std::byte* data, const Matrix& matrix, const Share& part) {
  return View::dense(data, matrix.type(), part.rows.count, part.cols.count, matrix.order());
}

/// Whether a copy from or to pinned memory should stop over on the device. A kernel that transposes across
/// the bus holds multiprocessors for as long as the transfer takes, and a copy engine holds none.
bool needs_stage(const Worker& worker, const View& from, Order to) {
  return !worker.device().is_host() && (from.order != to || from.conjugate);
}

/// to(piece) = from, as it is. A piece for a file fits in a chunk.
void put(Team& team, Worker& worker, const View& from, const Matrix& to, const Share& piece) {
  if (to.residence() != Residence::file)
    return worker.device().copy(Queue::store, from, to.view(worker, piece.rows, piece.cols));
  Worker::PinnedChunk& pinned_chunk = team.take_chunk(worker);
  worker.device().copy(Queue::store, from, dense(pinned_chunk.data, to, piece));
  pinned_chunk.used->record(Queue::store);
  pinned_chunk.afterwards = [to, piece, data = pinned_chunk.data] { to.write(piece.rows, piece.cols, data); };
}

using VisitBlock = std::function<void(const View&, const Share&)>;

/// for_each_block(), for these positions of the part and with all their zeros.
void visit_blocks(Team& team, Worker& worker, const Matrix& matrix, const Share& part, const Share& positions,
                  const VisitBlock& visit) {
  if (positions.elements() == 0) return;
  if (const auto [rows, cols] = part.at(positions); matrix.resident())
    return visit(matrix.view(worker, rows, cols), positions);
  // Conjugating on the way takes the stage, except under a mask, whose zeros must not turn negative.
  const bool afterwards = matrix.operand().conjugate && (!matrix.mask() || matrix.store());
  const Matrix plain = afterwards ? matrix.conjugated() : matrix;
  const Chunks chunks = chunks_of(team, plain, positions);
  for (Index i = 0; i < chunks.size(); ++i) {
    const Share at = positions.at(chunks[i]);
    View values = dense(worker.stage(Queue::load), plain, at);
    load(team, worker, Queue::load, plain, part.at(at), values);
    values.conjugate = afterwards;
    visit(values, at);
  }
}

/// The matrix's columns, and as many more as make a power of two.
Index padded_width(const Matrix& matrix) { return Index(std::bit_ceil(std::uint64_t(matrix.cols()))); }

/// for_each_block() with a mask, for these positions of the part's rows and a range of the matrix's columns.
/// It halves the range down to strips, so the zeros that it visits do not depend on the layout.
void visit_triangle(Team& team, Worker& worker, const Matrix& matrix, const Share& part, const Runs& rows,
                    const Runs& range, const VisitBlock& visit) {
  const Index end = range.start + range.count;
  const Runs cols =
      Runs::range(0, part.cols.count).within(part.cols.count_below(range.start), part.cols.count_below(end));
  if (rows.count == 0 || cols.count == 0) return;
  const Mask::Cut cut = matrix.mask().value_or(Mask{}).cut(part.rows.at(rows), range.start, end - 1);
  visit_blocks(team, worker, matrix.unmasked(), part, {rows.at(cut.inside), cols}, visit);
  const Runs crossing = rows.at(cut.crossing);
  if (range.count <= std::max<Index>(padded_width(matrix) / 8, 512))
    return visit_blocks(team, worker, matrix, part, {crossing, cols}, visit);
  for (const Index from : {Index{0}, range.count / 2})
    visit_triangle(team, worker, matrix, part, crossing, range.slice(from, range.count / 2), visit);
}

}  // namespace

void for_each_block(Team& team, Worker& worker, const Matrix& matrix, const Share& part,
                    const VisitBlock& visit) {
  const Share all{Runs::range(0, part.rows.count), Runs::range(0, part.cols.count)};
  if (!matrix.mask()) return visit_blocks(team, worker, matrix, part, all, visit);
  visit_triangle(team, worker, matrix, part, all.rows, Runs::range(0, padded_width(matrix)), visit);
}

Chunks chunks_of(const Team& team, const Matrix& matrix, const Share& part) {
  const Index room = matrix.store() ? matrix.store()->header().room : 0;
  return {part, matrix.order(), team.chunk() / std::max(room, size_of(matrix.type()))};
}

void load(Team& team, Worker& worker, Queue queue, const Matrix& from, const Share& part, const View& to) {
  if (const auto& mask = from.mask())
    return load_masked(team, worker, queue, from.unmasked(), *mask, part, to);
  Device& device = worker.device();
  if (from.residence() != Residence::file) {
    const View source = from.view(worker, part.rows, part.cols);
    if (from.residence() == Residence::device || !needs_stage(worker, source, to.order)) {
      return device.copy(queue, source, to);
    }
  }

  const Chunks chunks = chunks_of(team, from, part);
  for (Index i = 0; i < chunks.size(); ++i) {
    const Share piece = part.at(chunks[i]);
    Worker::PinnedChunk* pinned_chunk =
        from.residence() == Residence::file ? &team.take_chunk(worker) : nullptr;
    View source = pinned_chunk != nullptr ? dense(pinned_chunk->data, from, piece)
                                          : from.view(worker, piece.rows, piece.cols);
    if (pinned_chunk != nullptr) from.read(piece.rows, piece.cols, pinned_chunk->data);
    source.conjugate = from.operand().conjugate;

    // The store queue's stage is what it loads into.
    if (queue == Queue::load && needs_stage(worker, source, to.order)) {
      View staged = dense(worker.stage(queue), from, piece);
      const bool conjugate = std::exchange(source.conjugate, false);
      device.copy(queue, source, staged);
      staged.conjugate = conjugate;
      source = staged;
    }
    device.copy(queue, source, to.select(chunks[i].rows, chunks[i].cols));
    if (pinned_chunk != nullptr) pinned_chunk->used->record(queue);
  }
}

void store(Team& team, Worker& worker, const View& from, Scalar beta, const Matrix& old, const Matrix& to,
           const Share& part) {
  if (const auto& mask = to.mask()) return store_masked(team, worker, from, to.unmasked(), *mask, part);
  const auto copy = [&](const Share& at, const View& target, Scalar factor) {
    worker.device().copy(Queue::store, from.select(at.rows, at.cols), target, factor);
  };
  if (beta != 0.0 || needs_stage(worker, from, to.order()))
    return store(team, worker, beta, old, to, part, copy);
  if (to.residence() != Residence::file) return put(team, worker, from, to, part);
  const Chunks chunks = chunks_of(team, to, part);
  for (Index i = 0; i < chunks.size(); ++i)
    put(team, worker, from.select(chunks[i].rows, chunks[i].cols), to, part.at(chunks[i]));
}

void store(Team& team, Worker& worker, Scalar beta, const Matrix& old, const Matrix& to, const Share& part,
           const Produce& produce) {
  if (to.residence() == Residence::device) {
    return produce({Runs::range(0, part.rows.count), Runs::range(0, part.cols.count)},
                   to.view(worker, part.rows, part.cols), beta);
  }
  const Chunks chunks = chunks_of(team, to, part);
  for (Index i = 0; i < chunks.size(); ++i) {
    const Share piece = part.at(chunks[i]);
    const View sum = dense(worker.stage(Queue::store), to, piece);
    if (beta != 0.0) load(team, worker, Queue::store, old, piece, sum);
    produce(chunks[i], sum, beta);
    put(team, worker, sum, to, piece);
  }
}

void for_each_chunk(Team& team, const Matrix& matrix, const Progress& progress,
                    const std::function<void(Worker&, const Share&)>& visit) {
  const auto share_of = [&](const Worker& worker) { return matrix.layout().share(worker.number()); };
  Index most = 0;
  for (const Worker& worker : team.workers())
    most = std::max(most, chunks_of(team, matrix, share_of(worker)).size());
  for (Index i = 0; i < most; ++i) {
    for (Worker& worker : team.workers()) {
      const Chunks chunks = chunks_of(team, matrix, share_of(worker));
      if (i < chunks.size()) visit(worker, share_of(worker).at(chunks[i]));
    }
    if (progress) progress(double(i + 1) / double(most));
  }
}

}  // namespace gridgemm::detail
