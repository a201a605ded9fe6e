#include "backend/mpi/ring.hpp"

#include <algorithm>

// The ring all-gather and reduce-scatter, for segments of any sizes and roots. The ranks of a line form a
// ring, and segments are cut into pieces. A wave is one piece of each rank's: at each hop, every rank sends
// one of them on and receives the next. A broadcast's piece starts at its root, and a reduction's ends there.
//
// Several waves are in flight, each in a lane with two slots of the bounce buffer. All ranks advance the
// lanes in one order, so messages match without tags, and none waits for one that is posted later.
//
// MPI's own collectives take one root at a time, or in the case of Open MPI's non-blocking ones send through
// trees that load some links twice as much as others.

namespace gridgemm::detail {
namespace {

constexpr Index lane_count = 4;
constexpr Index largest_piece = MiB;

class Ring {
 public:
  Ring(Messenger& messenger, const WorkerMap& worker_map, const Fiber& fiber,
       std::span<const CollectiveArgs> members, std::optional<Word> sum)
      : messenger_(messenger), members_(members), sum_(sum), lead_(members.front()) {
    for (int place = 0; place < fiber.size; ++place) {
      const int rank = worker_map.rank_of(fiber.member(lead_.at.worker, place));
      if (ranks_.empty() || ranks_.back() != rank) ranks_.push_back(rank);
    }
    const auto position = [&](int rank) {
      return int(std::ranges::lower_bound(ranks_, rank) - ranks_.begin());
    };
    me_ = position(messenger.rank());
    slot_bytes_ = std::min(largest_piece, std::ssize(lead_.at.bounce) / (2 * lane_count) / 8 * 8);
    pieces_.resize(ranks_.size());
    for (std::size_t s = 0; s < lead_.segments.size(); ++s) {
      const Segment& segment = lead_.segments[s];
      const int root = fiber.member(lead_.at.worker, segment.root);
      auto& pieces = pieces_[position(worker_map.rank_of(root))];
      for (Index done = 0; done < segment.bytes; done += slot_bytes_)
        pieces.push_back({s, root, done, std::min(slot_bytes_, segment.bytes - done)});
      waves_ = std::max(waves_, std::ssize(pieces));
    }
  }

  void run() {
    std::vector<Lane> lanes;
    for (Index wave = 0; wave < std::min(lane_count, waves_); ++wave) {
      std::byte* slots = lead_.at.bounce.data() + 2 * wave * slot_bytes_;
      lanes.push_back({wave, slots, slots + slot_bytes_});
    }
    while (std::ranges::any_of(lanes, [&](const Lane& lane) { return lane.wave < waves_; })) {
      for (Lane& lane : lanes) advance(lane);
    }
  }

 private:
  struct Piece {
    std::size_t segment = 0;
    int root = 0;  ///< a worker
    Index offset = 0;
    Index bytes = 0;
  };

  struct Lane {
    Index wave = 0;
    std::byte* slot = nullptr;   ///< for the piece in hand, or on its way here
    std::byte* spare = nullptr;  ///< for the one that is leaving
    int hop = 0;                 ///< how many the piece in hand has made
    std::byte* in_hand = nullptr;
    std::array<MPI_Request, 2> requests{MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  };

  /// Completes the lane's hop, and starts its next one.
  void advance(Lane& lane) {
    messenger_.complete(lane.requests);
    for (; lane.wave < waves_; lane.wave += lane_count, lane.hop = 0) {
      const Piece piece = piece_of(lane);
      if (piece.bytes > 0) sum_ ? add_to(lane, piece) : hand_out(lane, piece);
      if (lane.hop + 1 == size()) continue;

      const std::byte* leaving = lane.in_hand;
      ++lane.hop;
      std::swap(lane.slot, lane.spare);
      const Piece coming = piece_of(lane);
      lane.in_hand = sum_ || coming.bytes == 0 ? lane.slot : on_host(lead_, coming, lane.slot);
      lane.requests = {messenger_.send(leaving, piece.bytes, ranks_[around(me_ + 1)]),
                       messenger_.receive(lane.in_hand, coming.bytes, ranks_[around(me_ - 1)])};
      return;
    }
  }

  void hand_out(Lane& lane, const Piece& piece) {
    if (lane.hop == 0) lane.in_hand = fetch(root_of(piece), piece, lane.slot);
    for (const CollectiveArgs& member : members_) {
      if (member.at.worker != piece.root)
        messenger_.copy(member.at, lane.in_hand, address(member, piece), piece.bytes);
    }
  }

  void add_to(Lane& lane, const Piece& piece) {
    const bool starts = lane.hop == 0;
    if (starts) lane.in_hand = fetch(lead_, piece, lane.slot);
    MPI_Datatype type = sum_ == Word::f32 ? MPI_FLOAT : sum_ == Word::f64 ? MPI_DOUBLE : MPI_UINT64_T;
    const auto count = int(piece.bytes / (sum_ == Word::f32 ? 4 : 8));
    for (const CollectiveArgs& member : members_.subspan(starts ? 1 : 0)) {
      check_mpi(MPI_Reduce_local(fetch(member, piece, lane.spare), lane.in_hand, count, type, MPI_SUM),
                "MPI_Reduce_local");
    }
    if (lane.hop + 1 < size()) return;
    const CollectiveArgs& root = root_of(piece);
    messenger_.copy(root.at, lane.in_hand, address(root, piece), piece.bytes);
  }

  /// The piece that is here after the lane's hops; empty if its rank has none in this wave.
  [[nodiscard]] Piece piece_of(const Lane& lane) const {
    const auto& pieces = pieces_[around(me_ - lane.hop - (sum_ ? 1 : 0))];
    return lane.wave < std::ssize(pieces) ? pieces[lane.wave] : Piece{};
  }

  [[nodiscard]] const CollectiveArgs& root_of(const Piece& piece) const {
    return *std::ranges::find(members_, piece.root,
                              [](const CollectiveArgs& member) { return member.at.worker; });
  }

  static std::byte* address(const CollectiveArgs& member, const Piece& piece) {
    return member.buffer + member.segments[piece.segment].offset + piece.offset;
  }

  static std::byte* on_host(const CollectiveArgs& member, const Piece& piece, std::byte* slot) {
    return member.at.device->is_host() ? address(member, piece) : slot;
  }

  std::byte* fetch(const CollectiveArgs& member, const Piece& piece, std::byte* slot) {
    messenger_.copy(member.at, address(member, piece), on_host(member, piece, slot), piece.bytes);
    return on_host(member, piece, slot);
  }

  [[nodiscard]] int size() const { return int(ranks_.size()); }
  [[nodiscard]] int around(int position) const { return (position + size()) % size(); }

  Messenger& messenger_;
  std::span<const CollectiveArgs> members_;
  std::optional<Word> sum_;
  const CollectiveArgs& lead_;
  std::vector<int> ranks_;
  int me_ = 0;
  Index slot_bytes_ = 0;
  std::vector<std::vector<Piece>> pieces_;  ///< by their roots' positions in the ring
  Index waves_ = 0;
};

}  // namespace

void pass_round_ring(Messenger& messenger, const WorkerMap& worker_map, const Fiber& fiber,
                     std::span<const CollectiveArgs> members, std::optional<Word> sum) {
  Ring(messenger, worker_map, fiber, members, sum).run();
}

}  // namespace gridgemm::detail
