#include "engine/guard/sample.hpp"

#include "engine/staging.hpp"

namespace gridgemm::detail {
namespace {

std::vector<Runs> sampled_stretches(Index k) {
  constexpr Index most = 16384;
  constexpr Index count = 4;
  if (k <= most) return {Runs::range(0, k)};
  std::vector<Runs> stretches;
  for (Index i = 0; i < count; ++i) stretches.push_back(Runs::range(i * (k / count), most / count));
  return stretches;
}

/// Each value is on one rank, and zero on the others.
struct Bits {
  std::uint64_t bits;
  void merge(const Bits& other) { bits |= other.bits; }
};

/// Brings pieces of one worker's rows to the host, as many in one transfer as a chunk holds.
class Download {
 public:
  Download(Team& team, Worker& worker, const Matrix& rows, Sample::Side& side)
      : team_(team), worker_(worker), rows_(rows), side_(side) {}

  /// Column c of the row goes to sampled position c + offset.
  void add(int line, const Runs& cols, Index offset) {
    const Index element = size_of(rows_.type());
    for (Index done = 0; done < cols.count;) {
      if (bytes_ + element > team_.chunk()) flush();
      const Runs some = cols.slice(done, (team_.chunk() - bytes_) / element);
      load(team_, worker_, Queue::load, rows_, {Runs::range(side_.numbers.at(line), 1), some},
           View::dense(worker_.stage(Queue::store) + bytes_, rows_.type(), 1, some.count, rows_.order()));
      pieces_.push_back({line, some.shifted(offset)});
      bytes_ += some.count * element;
      done += some.count;
    }
  }

  void flush() {
    if (pieces_.empty()) return;
    Worker::Slot& slot = team_.take_slot(worker_);
    worker_.device().copy_bytes(Queue::load, worker_.stage(Queue::store), slot.data,
                                std::exchange(bytes_, 0));
    slot.used->record(Queue::load);
    slot.afterwards = [pieces = std::exchange(pieces_, {}), &side = side_, type = rows_.type(),
                       data = slot.data] {
      kernels::with_element(type,
                            [&]<class E>(E) { unpack(pieces, reinterpret_cast<const E*>(data), side); });
    };
  }

 private:
  struct Piece {
    int line;
    Runs positions;
  };

  template <class E>
  static void unpack(const std::vector<Piece>& pieces, const E* next, Sample::Side& side) {
    for (const auto& [line, positions] : pieces) {
      for (Index i = 0; i < positions.count; ++i, ++next) {
        auto* target = &side.parts[positions[i] * (E::is_complex ? 2 : 1)];
        for (const auto part : next->parts) (*target++)[line] = part;
      }
    }
  }

  Team& team_;
  Worker& worker_;
  const Matrix& rows_;
  Sample::Side& side_;
  std::vector<Piece> pieces_;
  Index bytes_ = 0;
};

}  // namespace

Sample::Sample(Team& team, const Matrix& a, const Matrix& b)
    : type_(a.type()),
      k_(a.cols()),
      stretches_(sampled_stretches(k_)),
      a_(gather(team, a, 1)),
      b_(gather(team, b.transposed(), 1 + lines)) {}

Sample::Side Sample::gather(Team& team, const Matrix& rows, std::uint64_t seed) const {
  Side side;
  // One from each eighth, at an offset that follows no pattern of the data's.
  for (int line = 0; line < lines && rows.rows() > 0; ++line)
    side.numbers.at(line) =
        (line * rows.rows() + Index(kernels::scrambled(seed + line) % rows.rows())) / lines;
  const Index length = stretches_.front().count;
  side.parts.resize(stretches_.size() * length * (is_complex(type_) ? 2 : 1));

  team.run([&] {
    for (Worker& worker : team.workers()) {
      const Share share = rows.layout().share(worker.number());
      Download download(team, worker, rows, side);
      for (int line = 0; line < lines; ++line) {
        if (share.rows.within(side.numbers.at(line), side.numbers.at(line) + 1).count == 0) continue;
        for (Index position = 0; const Runs& stretch : stretches_) {
          download.add(line, share.cols.within(stretch.start, stretch.start + length),
                       position - stretch.start);
          position += length;
        }
      }
      download.flush();
    }
  });
  team.comm().merge(std::span(reinterpret_cast<Bits*>(side.parts.data()), side.parts.size() * lines));
  return side;
}

}  // namespace gridgemm::detail
