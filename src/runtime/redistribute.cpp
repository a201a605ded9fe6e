#include "runtime/redistribute.hpp"

#include "layout/overlap.hpp"
#include "runtime/chunks.hpp"

// Workers exchange what their shares have in common, a piece at a time. Both ends work out the pieces from
// the two layouts, so only elements travel. All the work is on the comm queue, whose order is all that it
// needs.
//
// Links should be busy in both directions. Where each worker has few peers, as in a transposition or a shift,
// it sends to all and receives from all at once. Otherwise it does so in round r with those r places away.
// Ranks that can map each other's arrays need no messages: each copies what it wants from where that lies.

namespace gridgemm::detail {
namespace {

constexpr Index few_peers = 8;

/// What an array, which holds the share `own`, has in common with a share of another matrix, in column-major
/// pieces of at most `elements`. The second half of `stage` holds one piece's row and column numbers.
class Pieces {
 public:
  Pieces(Team& team, Worker& worker, Queue stage, const View& array, const Share& own, const Share& other,
         Index elements)
      : team_(team),
        worker_(worker),
        lists_(worker.stage(stage) + team.chunk() / 2),
        array_(array),
        rows_(own.rows, other.rows),
        cols_(own.cols, other.cols),
        chunks_({Runs::range(0, rows_.count()), Runs::range(0, cols_.count())}, Order::column_major, elements,
                team.chunk() / 4 / Index(sizeof(Index))) {}

  [[nodiscard]] Worker& worker() const { return worker_; }
  [[nodiscard]] Index size() const { return chunks_.size(); }

  /// Piece `i` where it lies in the array.
  View in_array(Index i) {
    const auto [rows, cols] = chunks_[i];
    Worker::PinnedChunk& pinned_chunk = team_.take_chunk(worker_);
    auto* lists = reinterpret_cast<Index*>(pinned_chunk.data);
    rows_.list(rows.start, rows.count, lists);
    cols_.list(cols.start, cols.count, lists + rows.count);
    worker_.device().copy_bytes(Queue::comm, pinned_chunk.data, lists_,
                                (rows.count + cols.count) * Index(sizeof(Index)));
    pinned_chunk.used->record(Queue::comm);
    lists = reinterpret_cast<Index*>(lists_);
    return array_.pick(lists, rows.count, lists + rows.count, cols.count);
  }

  [[nodiscard]] View packed_at(std::byte* data, Index i) const {
    return View::dense(data, array_.type, chunks_[i].rows.count, chunks_[i].cols.count, Order::column_major);
  }

 private:
  Team& team_;
  Worker& worker_;
  std::byte* lists_;
  View array_;
  Overlap rows_;
  Overlap cols_;
  Chunks chunks_;
};

/// Pieces that travel to or from a peer, through a slot in the first half of their stage.
struct Parcel {
  Pieces pieces;
  int peer;
  std::byte* slot;

  [[nodiscard]] Device& device() const { return pieces.worker().device(); }
  [[nodiscard]] View in_slot(Index i) const { return pieces.packed_at(slot, i); }
  [[nodiscard]] Message message(Index i) const {
    return {pieces.worker().endpoint(), peer, {slot, std::size_t(in_slot(i).bytes())}};
  }
};

View array_of(const Matrix& matrix, const Worker& worker) {
  const Share own = matrix.layout().share(worker.number());
  return matrix.view(worker, own.rows, own.cols);
}

/// The other workers whose shares of `other` overlap this one's of `mine`, in order.
std::vector<int> peers_of(int worker, int workers, const Matrix& mine, const Matrix& other) {
  const Share own = mine.layout().share(worker);
  std::vector<int> peers;
  for (int peer = 0; peer < workers; ++peer) {
    const Share theirs = other.layout().share(peer);
    if (peer != worker && Overlap(own.rows, theirs.rows).count() > 0 &&
        Overlap(own.cols, theirs.cols).count() > 0)
      peers.push_back(peer);
  }
  return peers;
}

class Redistribution {
 public:
  Redistribution(Team& team, const Matrix& from, const Matrix& to, Scalar beta)
      : team_(team), from_(from), to_(to), beta_(beta) {
    for (const Worker& worker : team.workers()) {
      peers_.push_back({peers_of(worker.number(), team.size(), from, to),
                        peers_of(worker.number(), team.size(), to, from)});
      most_peers_ =
          std::max({most_peers_, std::ssize(peers_.back().targets), std::ssize(peers_.back().sources)});
    }
    most_peers_ = team.comm().max(most_peers_);
  }

  void run() {
    // Mapping takes about as long as a round of messages.
    const Index largest = std::max(from_.layout().largest_share(), to_.layout().largest_share());
    if (from_.residence() == Residence::device && largest * size_of(from_.type()) > team_.chunk() / 2)
      mapped_ = team_.transport().map(array_of(from_, team_.workers().front()), peers_.front().sources);
    team_.run([&] { issue(); });
  }

 private:
  void issue() {
    for (Worker& worker : team_.workers()) copy_from(worker, worker.number(), array_of(from_, worker));
    if (mapped_) {
      for (std::size_t i = 0; const int source : peers_.front().sources)
        copy_from(team_.workers().front(), source, mapped_->at(i++).array);
      return;
    }
    if (most_peers_ <= few_peers) return exchange(1, team_.size(), most_peers_);
    for (int distance = 1; distance <= team_.size() / 2; ++distance) exchange(distance, distance, 2);
  }

  struct Peers {
    std::vector<int> targets;
    std::vector<int> sources;
  };

  /// From the source's array, which the worker's device can read.
  void copy_from(Worker& worker, int source, const View& array) {
    constexpr Index elements = Index{1} << 40;
    const Share theirs = from_.layout().share(source);
    const Share own = to_.layout().share(worker.number());
    Pieces outgoing(team_, worker, Queue::load, array, theirs, own, elements);
    Pieces incoming(team_, worker, Queue::store, array_of(to_, worker), own, theirs, elements);
    for (Index i = 0; i < incoming.size(); ++i) {
      const View piece = outgoing.in_array(i);
      worker.device().copy(Queue::comm, piece, incoming.in_array(i), beta_);
    }
  }

  /// With the peers whose distances round the ring of workers are in that range, of which none has more than
  /// `slots`.
  void exchange(int nearest, int furthest, Index slots) {
    std::vector<Parcel> outgoing;
    std::vector<Parcel> incoming;
    Index pieces = 0;
    const auto add = [&](std::vector<Parcel>& parcels, Worker& worker, const std::vector<int>& peers,
                         Queue stage, const Matrix& mine, const Matrix& other) {
      for (Index slot = 0; const int peer : peers) {
        const int apart = std::abs(peer - worker.number());
        const int distance = std::min(apart, team_.size() - apart);
        if (distance < nearest || distance > furthest) continue;
        const Index slot_bytes = team_.chunk() / 2 / slots / 16 * 16;
        parcels.push_back(
            {{team_, worker, stage, array_of(mine, worker), mine.layout().share(worker.number()),
              other.layout().share(peer), slot_bytes / size_of(mine.type())},
             peer,
             worker.stage(stage) + slot++ * slot_bytes});
        pieces = std::max(pieces, parcels.back().pieces.size());
      }
    };
    for (std::size_t w = 0; w < peers_.size(); ++w) {
      add(outgoing, team_.workers()[w], peers_[w].targets, Queue::load, from_, to_);
      add(incoming, team_.workers()[w], peers_[w].sources, Queue::store, to_, from_);
    }
    for (Index i = 0; i < pieces; ++i) {
      for (Parcel& parcel : outgoing) {
        if (i < parcel.pieces.size())
          parcel.device().copy(Queue::comm, parcel.pieces.in_array(i), parcel.in_slot(i));
      }
      team_.transport().exchange(messages(outgoing, i), messages(incoming, i));
      for (Parcel& parcel : incoming) {
        if (i < parcel.pieces.size())
          parcel.device().copy(Queue::comm, parcel.in_slot(i), parcel.pieces.in_array(i), beta_);
      }
    }
  }

  static std::vector<Message> messages(const std::vector<Parcel>& parcels, Index piece) {
    std::vector<Message> all;
    for (const Parcel& parcel : parcels) {
      if (piece < parcel.pieces.size()) all.push_back(parcel.message(piece));
    }
    return all;
  }

  Team& team_;
  const Matrix& from_;
  const Matrix& to_;
  Scalar beta_;
  std::vector<Peers> peers_;                    ///< of this rank's workers
  Index most_peers_ = 0;                        ///< of any worker, in either direction
  std::optional<std::vector<Mapping>> mapped_;  ///< the arrays of the one worker's sources
};

}  // namespace

void redistribute(Team& team, const Matrix& from, const Matrix& to, Scalar beta) {
  if (from.order() == Order::row_major) return redistribute(team, from.transposed(), to.transposed(), beta);
  team.connect({team.size(), 1, team.size()});
  Redistribution(team, from, to, beta).run();
  team.comm().barrier();  // the caller may now free `from`, or drop its context and NCCL with it
}

}  // namespace gridgemm::detail
