#include "runtime/aliasing.hpp"

namespace gridgemm::detail {
namespace {

/// `count` lines of `length` bytes, `pitch` apart.
struct Lines {
  explicit Lines(const View& view)
      : start(reinterpret_cast<std::intptr_t>(view.origin())),
        count((view.order == Order::column_major ? view.cols : view.rows).count),
        length(view.bytes() / count),
        pitch(view.ld * size_of(view.type)) {}

  [[nodiscard]] Index end() const { return start + (count - 1) * pitch + length; }

  Index start;
  Index count;
  Index length;
  Index pitch;
};

}  // namespace

bool overlap(const View& x, const View& y) {
  if (x.empty() || y.empty()) return false;
  Lines low(x);
  Lines high(y);
  if (high.start < low.start) std::swap(low, high);
  if (low.end() <= high.start) return false;
  if (low.pitch != high.pitch) return true;
  // The higher one starts before the lower one's end: within one of its lines, or in the gap before the next.
  const Index along = (high.start - low.start) % low.pitch;
  return along < low.length || along + high.length > low.pitch;
}

bool same_elements(const View& x, const View& y) {
  if (x.empty()) return true;
  const auto alike_at = [&](Index i, Index j) {
    return x.data + x.offset(i, j) * size_of(x.type) == y.data + y.offset(i, j) * size_of(y.type);
  };
  return alike_at(0, 0) && alike_at(x.rows.count - 1, 0) && alike_at(0, x.cols.count - 1);
}

bool overlap(const Matrix& x, const Matrix& y) {
  for (const View& one : x.shares()) {
    for (const View& other : y.shares()) {
      if (overlap(one, other)) return true;
    }
  }
  return false;
}

}  // namespace gridgemm::detail
