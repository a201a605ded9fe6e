#include "routines/ozaki/sample.hpp"

#include <bit>

#include "runtime/staging.hpp"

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

/// Each word is on one rank, and zero on the others.
struct Bits {
  Sample::Word bits;
  void merge(const Bits& other) { bits |= other.bits; }
};

/// Brings pieces of one worker's rows to the host, as many in one transfer as a chunk holds.
class Download {
 public:
  Download(Team& team, Worker& worker, const Matrix& rows) : team_(team), worker_(worker), rows_(rows) {}

  /// Column c of the row becomes element c + offset of `line`.
  void add(Index row, const Runs& cols, Sample::Word* line, Index offset) {
    const Index element = size_of(rows_.type());
    for (Index done = 0; done < cols.count;) {
      if (bytes_ + element > team_.chunk()) flush();
      const Runs some = cols.slice(done, (team_.chunk() - bytes_) / element);
      load(team_, worker_, Queue::load, rows_, {Runs::range(row, 1), some},
           View::dense(worker_.stage(Queue::store) + bytes_, rows_.type(), 1, some.count, rows_.order()));
      pieces_.push_back({line, some.shifted(offset)});
      bytes_ += some.count * element;
      done += some.count;
    }
  }

  void flush() {
    if (pieces_.empty()) return;
    Worker::PinnedChunk& pinned_chunk = team_.take_chunk(worker_);
    worker_.device().copy_bytes(Queue::load, worker_.stage(Queue::store), pinned_chunk.data,
                                std::exchange(bytes_, 0));
    pinned_chunk.used->record(Queue::load);
    pinned_chunk.afterwards = [pieces = std::exchange(pieces_, {}), type = rows_.type(),
                               data = pinned_chunk.data] {
      kernels::with_element(type, [&]<class E>(E) {
        unpack(pieces, reinterpret_cast<const typename E::Real*>(data), E::is_complex ? 2 : 1);
      });
    };
  }

 private:
  struct Piece {
    Sample::Word* line;
    Runs elements;
  };

  template <class Real>
  static void unpack(const std::vector<Piece>& pieces, const Real* next, Index parts) {
    for (const auto& [line, elements] : pieces) {
      for (Index at = 0; at < elements.count; at += elements.run_from(at)) {
        const Index count = elements.run_from(at) * parts;
        std::transform(next, next + count, line + elements[at] * parts, [](double part) {
          const auto bits = std::bit_cast<std::uint64_t>(part);
          return Sample::Word(bits >> 32) | (Sample::Word(bits) != 0 ? 1 : 0);
        });
        next += count;
      }
    }
  }

  Team& team_;
  Worker& worker_;
  const Matrix& rows_;
  std::vector<Piece> pieces_;
  Index bytes_ = 0;
};

}  // namespace

Sample::Sample(Team& team, const Matrix& a, const Matrix& b)
    : type_(a.type()),
      k_(a.cols()),
      stretches_(sampled_stretches(k_)),
      words_(stretches_.size() * stretches_.front().count * parts() * 2 * lines) {
  team.run([&] {
    download(team, a, 0);
    download(team, b.transposed(), 1);
  });
  team.comm().merge(std::span(reinterpret_cast<Bits*>(words_.data()), words_.size()));
}

void Sample::download(Team& team, const Matrix& rows, int side) {
  for (Worker& worker : team.workers()) {
    const Share share = rows.layout().share(worker.number());
    Download pieces(team, worker, rows);
    for (int line = 0; line < lines && share.elements() > 0; ++line) {
      // One from each eighth, at an offset that follows no pattern of the data's.
      const int number = side * lines + line;
      const Index row = (line * rows.rows() + Index(kernels::scrambled(number + 1) % rows.rows())) / lines;
      if (share.rows.within(row, row + 1).count == 0) continue;
      for (Index position = 0; const Runs& stretch : stretches_) {
        pieces.add(row, share.cols.within(stretch.start, stretch.start + stretch.count),
                   words_.data() + number * length(), position - stretch.start);
        position += stretch.count;
      }
    }
    pieces.flush();
  }
}

Sample::Side Sample::side(int number) const {
  Side result;
  for (int line = 0; line < lines; ++line)
    result.at(line) = std::span(words_).subspan((number * lines + line) * length(), length());
  return result;
}

std::vector<std::int16_t> Sample::by_word(Shifts shifts) const {
  std::vector<std::int16_t> result(length());
  for (auto next = result.begin(); const Runs& stretch : stretches_) {
    for (Index l = 0; l < stretch.count && !shifts.empty(); ++l)
      next = std::fill_n(next, parts(), shifts[stretch.start + l]);
  }
  return result;
}

}  // namespace gridgemm::detail
