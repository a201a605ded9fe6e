#include "runtime/redistribute.hpp"

#include "layout/overlap.hpp"
#include "runtime/chunks.hpp"

// In round r, each worker sends to the one r places after it and receives from the one r places before, a
// piece at a time. Both ends work out the pieces from the two layouts, so only elements travel. All the work
// is on the comm queue, whose order is all that it needs.

namespace gridgemm::detail {
namespace {

/// What a worker's share of one matrix has in common with a peer's share of the other, which is column-major.
/// The first half of `stage` holds a piece's elements, and the second half its row and column numbers.
class Parcel {
 public:
  Parcel(Team& team, Worker& worker, std::byte* stage, const Matrix& mine, const Share& theirs)
      : Parcel(team, worker, stage, mine, mine.layout().share(worker.number()), theirs) {}

  [[nodiscard]] Index pieces() const { return chunks_.size(); }

  /// Piece `i` where it lies in the share.
  View in_matrix(Index i) {
    const auto [rows, cols] = chunks_[i];
    Worker::PinnedChunk& pinned_chunk = team_.take_chunk(worker_);
    auto* lists = reinterpret_cast<Index*>(pinned_chunk.data);
    rows_.list(rows.start, rows.count, lists);
    cols_.list(cols.start, cols.count, lists + rows.count);
    std::byte* on_device = stage_ + team_.chunk() / 2;
    worker_.device().copy_bytes(Queue::comm, pinned_chunk.data, on_device,
                                (rows.count + cols.count) * Index(sizeof(Index)));
    pinned_chunk.used->record(Queue::comm);
    lists = reinterpret_cast<Index*>(on_device);
    return share_.pick(lists, rows.count, lists + rows.count, cols.count);
  }

  /// Piece `i` as it travels; empty after the last.
  [[nodiscard]] View in_message(Index i) const {
    const Share piece = i < pieces() ? chunks_[i] : Share{};
    return View::dense(stage_, share_.type, piece.rows.count, piece.cols.count, Order::column_major);
  }

 private:
  Parcel(Team& team, Worker& worker, std::byte* stage, const Matrix& mine, const Share& own,
         const Share& theirs)
      : team_(team),
        worker_(worker),
        stage_(stage),
        share_(mine.view(worker, own.rows, own.cols)),
        rows_(own.rows, theirs.rows),
        cols_(own.cols, theirs.cols),
        chunks_({Runs::range(0, rows_.count()), Runs::range(0, cols_.count())}, Order::column_major,
                team.chunk() / 2 / size_of(mine.type()), team.chunk() / 4 / Index(sizeof(Index))) {}

  Team& team_;
  Worker& worker_;
  std::byte* stage_;
  View share_;
  Overlap rows_;
  Overlap cols_;
  Chunks chunks_;
};

struct Member {
  Worker& worker;
  int next;
  int previous;
  Parcel outgoing;
  Parcel incoming;
};

std::span<std::byte> bytes_of(const View& dense) { return {dense.data, std::size_t(dense.bytes())}; }

void run_round(Team& team, int round, const Matrix& from, const Matrix& to, Scalar beta) {
  std::vector<Member> members;
  Index pieces = 0;
  for (Worker& worker : team.workers()) {
    const int next = (worker.number() + round) % team.size();
    const int previous = (worker.number() - round + team.size()) % team.size();
    members.push_back({worker,
                       next,
                       previous,
                       {team, worker, worker.stage(Queue::load), from, to.layout().share(next)},
                       {team, worker, worker.stage(Queue::store), to, from.layout().share(previous)}});
    pieces = std::max({pieces, members.back().outgoing.pieces(), members.back().incoming.pieces()});
  }

  for (Index i = 0; i < pieces; ++i) {
    std::vector<SendRecv> exchanges;
    for (auto& [worker, next, previous, outgoing, incoming] : members) {
      if (round == 0) continue;
      if (i < outgoing.pieces())
        worker.device().copy(Queue::comm, outgoing.in_matrix(i), outgoing.in_message(i));
      exchanges.push_back({worker.endpoint(), next, bytes_of(outgoing.in_message(i)), previous,
                           bytes_of(incoming.in_message(i))});
    }
    if (round > 0) team.transport().exchange(exchanges);
    for (auto& [worker, next, previous, outgoing, incoming] : members) {
      if (i >= incoming.pieces()) continue;
      const View arrived = round == 0 ? outgoing.in_matrix(i) : incoming.in_message(i);
      worker.device().copy(Queue::comm, arrived, incoming.in_matrix(i), beta);
    }
  }
}

}  // namespace

void redistribute(Team& team, const Matrix& from, const Matrix& to, Scalar beta) {
  if (from.order() == Order::row_major) return redistribute(team, from.transposed(), to.transposed(), beta);
  team.connect({team.size(), 1, team.size()});
  team.run([&] {
    for (int round = 0; round < team.size(); ++round) run_round(team, round, from, to, beta);
  });
  team.comm().barrier();  // the caller may now drop its context, and NCCL with it
}

}  // namespace gridgemm::detail
