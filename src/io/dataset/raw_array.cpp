#include "io/dataset/raw_array.hpp"

#include <sys/uio.h>

#include <array>
#include <cerrno>
#include <climits>
#include <span>
#include <system_error>

#include "core/error.hpp"
#include "platform/thread_pool.hpp"

namespace gridgemm::detail::io {
namespace {

/// Reading over a gap of this many bytes costs about as much as another system call.
constexpr Index short_gap = 8 * KiB;

/// What a thread takes at a time. It is a usual stripe.
constexpr Index piece_bytes = MiB;

/// Repeats preadv or pwritev until all has been moved.
void move_all(decltype(preadv) move, int descriptor, std::span<iovec> buffers, Index place) {
  while (!buffers.empty()) {
    ssize_t moved = move(descriptor, buffers.data(), int(buffers.size()), place);
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) {
      throw Error(Status::failure,
                  fmt::format("{} failed: {}", move == preadv ? "read" : "write",
                              moved == 0 ? "the file ends early" : std::generic_category().message(errno)),
                  false, Cause::disk);
    }
    place += moved;
    for (; !buffers.empty() && std::size_t(moved) >= buffers[0].iov_len; buffers = buffers.subspan(1))
      moved -= ssize_t(buffers[0].iov_len);
    if (moved > 0)
      buffers[0] = {static_cast<std::byte*>(buffers[0].iov_base) + moved, buffers[0].iov_len - moved};
  }
}

}  // namespace

template <class Visit>
void RawArray::for_each_stretch(const Runs& rows, const Runs& cols, const Runs& elements,
                                const Visit& visit) const {
  const Index end = elements.start + elements.count;
  for (Index at = elements.start, length = 0; at < end; at += length) {
    const Index i = at / cols.count;
    const Index j = at % cols.count;
    length = std::min(cols.count == cols_ ? rows.run_from(i) * cols_ - j : cols.run_from(j), end - at);
    visit(offset_ + (rows[i] * cols_ + cols[j]) * element_bytes_, at * element_bytes_,
          length * element_bytes_);
  }
}

void RawArray::read(const Runs& rows, const Runs& cols, std::byte* dense, ThreadPool* threads) const {
  const Runs all = Runs::range(0, rows.count * cols.count);
  const Index piece = ceil_div(piece_bytes, element_bytes_);
  const auto read_piece = [&](Index number) {
    std::array<std::byte, short_gap> skipped;
    std::vector<iovec> buffers;
    Index begin = 0;
    Index end = 0;
    for_each_stretch(rows, cols, all.slice(number * piece, piece), [&](Index place, Index at, Index bytes) {
      if (buffers.empty() || place - end > short_gap || buffers.size() + 2 > IOV_MAX) {
        move_all(preadv, descriptor_, buffers, std::exchange(begin, place));
        buffers.clear();
      } else if (place > end) {
        buffers.push_back({skipped.data(), std::size_t(place - end)});
      }
      buffers.push_back({dense + at, std::size_t(bytes)});
      end = place + bytes;
    });
    move_all(preadv, descriptor_, buffers, begin);
  };
  ThreadPool alone(1);
  (threads != nullptr ? *threads : alone).for_each(ceil_div(all.count, piece), read_piece);
}

void RawArray::write(const Runs& rows, const Runs& cols, const std::byte* dense) const {
  for_each_stretch(rows, cols, Runs::range(0, rows.count * cols.count),
                   [&](Index place, Index at, Index bytes) {
                     iovec buffer{const_cast<std::byte*>(dense) + at, std::size_t(bytes)};  // it is only read
                     move_all(pwritev, descriptor_, {&buffer, 1}, place);
                   });
}

}  // namespace gridgemm::detail::io
