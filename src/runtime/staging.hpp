#pragma once

#include "runtime/chunks.hpp"
#include "runtime/matrix.hpp"
#include "runtime/team.hpp"

// Moves part of a worker's share between its device and wherever the matrix resides. These issue work, inside
// Team::run. What comes from or goes to a file passes through the worker's ring, a chunk at a time, so that
// the host reads or writes one chunk while the device copies another.

namespace gridgemm::detail {

/// Pieces of `part` that fit in a chunk on their way from or to `matrix`.
Chunks chunks_of(const Team& team, const Matrix& matrix, const Share& part);

/// to = from(part), on the load queue or the store queue.
void load(Team& team, Worker& worker, Queue queue, const Matrix& from, const Share& part, const View& to);

/// to(part) = from + beta * old(part), on the store queue. `old` is `to` itself unless that is in a file. A
/// masked `to` needs a beta of 0.
void store(Team& team, Worker& worker, const View& from, Scalar beta, const Matrix& old, const Matrix& to,
           const Share& part);

/// The same, where `produce(positions, target, factor)` does target = from(positions) + factor * target.
using Produce = std::function<void(const Share&, const View&, Scalar)>;
void store(Team& team, Worker& worker, Scalar beta, const Matrix& old, const Matrix& to, const Share& part,
           const Produce& produce);

inline void store(Team& team, Worker& worker, const View& from, const Matrix& to, const Share& part) {
  store(team, worker, from, 0, to, to, part);
}

/// Covers a part of a matrix with blocks on the worker's device, for work that only reads them on the load
/// queue. They are in place, or else in the stage of that queue. Of a masked matrix they leave out most of
/// the zeros, and the same ones in any layout. `visit` gets each block, and its positions in the part.
void for_each_block(Team& team, Worker& worker, const Matrix& matrix, const Share& part,
                    const std::function<void(const View&, const Share&)>& visit);

/// Calls `visit` for each chunk of each local worker's share, taking the workers in turn.
void for_each_chunk(Team& team, const Matrix& matrix, const Progress& progress,
                    const std::function<void(Worker&, const Share&)>& visit);

}  // namespace gridgemm::detail
