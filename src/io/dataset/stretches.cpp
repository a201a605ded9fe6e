#include "io/dataset/stretches.hpp"

#include <cerrno>
#include <climits>
#include <system_error>

#include "core/error.hpp"

namespace gridgemm::detail::io {
namespace {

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

void StretchReader::add(Index place, std::byte* to, Index bytes) {
  if (bytes == 0) return;
  if (place - end_ > short_gap || buffers_.size() + 2 > IOV_MAX) flush();
  if (buffers_.empty()) begin_ = end_ = place;
  if (place > end_) buffers_.push_back({skipped_.data(), std::size_t(place - end_)});
  buffers_.push_back({to, std::size_t(bytes)});
  end_ = place + bytes;
}

void StretchReader::flush() {
  move_all(preadv, descriptor_, buffers_, begin_);
  buffers_.clear();
}

void write_stretch(int descriptor, Index place, std::span<const std::byte> values) {
  iovec buffer{const_cast<std::byte*>(values.data()), values.size()};  // it is only read
  if (!values.empty()) move_all(pwritev, descriptor, {&buffer, 1}, place);
}

}  // namespace gridgemm::detail::io
