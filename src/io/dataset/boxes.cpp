#include "io/dataset/boxes.hpp"

namespace gridgemm::detail::io {

Boxes::Boxes(const Box& whole, const Sides& grain, Index elements, const Sides& skipped)
    : whole_(whole), skipped_(skipped) {
  const auto span = [&](int axis) { return skipped.at(axis) + whole.size.at(axis); };
  for (int axis = 0; axis < 3; ++axis) size_.at(axis) = std::min(grain.at(axis), span(axis));
  for (int axis = 3; axis-- > 0;) {
    const Index times = std::max<Index>(elements / most_elements(), 1);
    size_.at(axis) = std::min(size_.at(axis) * times, span(axis));
  }
}

Box Boxes::operator[](Index number) const {
  Box piece;
  for (int axis = 3; axis-- > 0; number /= along(axis)) {
    const Index edge = number % along(axis) * size_.at(axis) - skipped_.at(axis);
    const Index offset = std::max<Index>(edge, 0);
    piece.start.at(axis) = whole_.start.at(axis) + offset;
    piece.size.at(axis) = std::min(edge + size_.at(axis), whole_.size.at(axis)) - offset;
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
    number = number * along(axis) +
             (element.at(axis) - whole_.start.at(axis) + skipped_.at(axis)) / size_.at(axis);
  return number;
}

}  // namespace gridgemm::detail::io
