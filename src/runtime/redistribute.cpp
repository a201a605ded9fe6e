#include "runtime/redistribute.hpp"

#include "layout/overlap.hpp"
#include "runtime/chunks.hpp"

// Workers exchange what their shares have in common, a piece at a time. Both ends work out the pieces from
// the two layouts, so only elements travel. All the work is on the comm queue, whose order is all that it
// needs.
//
// Links should be busy in both directions. Where each worker has few peers, as in a transposition or a shift,
// it sends to all and receives from all at once. Otherwise it does so in round r with those r places away.

namespace gridgemm::detail {
namespace {

constexpr Index few_peers = 8;

/// What a worker's share of one matrix has in common with a peer's share of the other, which is column-major.
/// The first half of `stage` has a slot for a piece of each of `slots` parcels. The second half holds one
/// piece's row and column numbers.
class Parcel {
 public:
  Parcel(Team& team, Worker& worker, Queue stage, const Matrix& mine, const Matrix& other, int peer,
         Index slot, Index slots)
      : team_(team),
        worker_(worker),
        peer_(peer),
        stage_(worker.stage(stage)),
        slot_bytes_(team.chunk() / 2 / slots / 16 * 16),
        slot_(stage_ + slot * slot_bytes_),
        own_(mine.layout().share(worker.number())),
        share_(mine.view(worker, own_.rows, own_.cols)),
        rows_(own_.rows, other.layout().share(peer).rows),
        cols_(own_.cols, other.layout().share(peer).cols),
        chunks_({Runs::range(0, rows_.count()), Runs::range(0, cols_.count())}, Order::column_major,
                slot_bytes_ / size_of(mine.type()), team.chunk() / 4 / Index(sizeof(Index))) {}

  [[nodiscard]] Device& device() const { return worker_.device(); }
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

  /// Piece `i` as it travels.
  [[nodiscard]] View in_slot(Index i) const {
    return View::dense(slot_, share_.type, chunks_[i].rows.count, chunks_[i].cols.count, Order::column_major);
  }
  [[nodiscard]] Message message(Index i) const {
    return {worker_.endpoint(), peer_, {slot_, std::size_t(in_slot(i).bytes())}};
  }

 private:
  Team& team_;
  Worker& worker_;
  int peer_;
  std::byte* stage_;
  Index slot_bytes_;
  std::byte* slot_;
  Share own_;
  View share_;
  Overlap rows_;
  Overlap cols_;
  Chunks chunks_;
};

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

  void issue() {
    for (Worker& worker : team_.workers()) {
      Parcel outgoing(team_, worker, Queue::load, from_, to_, worker.number(), 0, 1);
      Parcel incoming(team_, worker, Queue::store, to_, from_, worker.number(), 0, 1);
      for (Index i = 0; i < incoming.pieces(); ++i) {
        const View source = outgoing.in_matrix(i);
        worker.device().copy(Queue::comm, source, incoming.in_matrix(i), beta_);
      }
    }
    if (most_peers_ <= few_peers) return exchange(1, team_.size(), most_peers_);
    for (int distance = 1; distance <= team_.size() / 2; ++distance) exchange(distance, distance, 2);
  }

 private:
  struct Peers {
    std::vector<int> targets;
    std::vector<int> sources;
  };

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
        pieces = std::max(
            pieces, parcels.emplace_back(team_, worker, stage, mine, other, peer, slot++, slots).pieces());
      }
    };
    for (std::size_t w = 0; w < peers_.size(); ++w) {
      add(outgoing, team_.workers()[w], peers_[w].targets, Queue::load, from_, to_);
      add(incoming, team_.workers()[w], peers_[w].sources, Queue::store, to_, from_);
    }
    for (Index i = 0; i < pieces; ++i) {
      for (Parcel& parcel : outgoing) {
        if (i < parcel.pieces()) parcel.device().copy(Queue::comm, parcel.in_matrix(i), parcel.in_slot(i));
      }
      team_.transport().exchange(messages(outgoing, i), messages(incoming, i));
      for (Parcel& parcel : incoming) {
        if (i < parcel.pieces())
          parcel.device().copy(Queue::comm, parcel.in_slot(i), parcel.in_matrix(i), beta_);
      }
    }
  }

  static std::vector<Message> messages(const std::vector<Parcel>& parcels, Index piece) {
    std::vector<Message> all;
    for (const Parcel& parcel : parcels) {
      if (piece < parcel.pieces()) all.push_back(parcel.message(piece));
    }
    return all;
  }

  Team& team_;
  const Matrix& from_;
  const Matrix& to_;
  Scalar beta_;
  std::vector<Peers> peers_;  ///< of this rank's workers
  Index most_peers_ = 0;      ///< of any worker, in either direction
};

}  // namespace

void redistribute(Team& team, const Matrix& from, const Matrix& to, Scalar beta) {
  if (from.order() == Order::row_major) return redistribute(team, from.transposed(), to.transposed(), beta);
  team.connect({team.size(), 1, team.size()});
  Redistribution redistribution(team, from, to, beta);
  team.run([&] { redistribution.issue(); });
  team.comm().barrier();  // the caller may now drop its context, and NCCL with it
}

}  // namespace gridgemm::detail
