#include "io/dataset/boxes.hpp"

namespace gridgemm::detail::io {

Boxes::Boxes(const Box& whole, const Sides& grain, Index elements) : whole_(whole) {
  for (int axis = 0; axis < 3; ++axis) size_.at(axis) = std::min(grain.at(axis), whole.size.at(axis));
  for (int axis = 3; axis-- > 0;) {
    const Index times = std::max<Index>(elements / Box{{}, size_}.elements(), 1);
    size_.at(axis) = std::min(size_.at(axis) * times, whole.size.at(axis));
  }
}

Box Boxes::operator[](Index number) const {
  Box piece;
  for (int axis = 3; axis-- > 0; number /= along(axis)) {
    const Index offset = number % along(axis) * size_.at(axis);
    piece.start.at(axis) = whole_.start.at(axis) + offset;
    piece.size.at(axis) = std::min(size_.at(axis), whole_.size.at(axis) - offset);
  }
  return piece;
}

Index Boxes::before(Index number) const {
  const Box piece = (*this)[number];
  const auto offset = [&](int axis) { return piece.start.at(axis) - whole_.start.at(axis); };
  const Index cols = whole_.size[2];
  return offset(0) * whole_.size[1] * cols + piece.size[0] * (offset(1) * cols + piece.size[1] * offset(2));
}

Index Boxes::holding(const Sides& element) const {
  Index number = 0;
  for (int axis = 0; axis < 3; ++axis)
    number = number * along(axis) + (element.at(axis) - whole_.start.at(axis)) / size_.at(axis);
  return number;
}

}  // namespace gridgemm::detail::io
