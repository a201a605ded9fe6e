#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/index.hpp"

namespace gridgemm::detail {

/// The factors of a chain from `first` up to, but not including, `last`. They count from 0.
struct Subchain {
  Index first = 0;
  Index last = 0;

  [[nodiscard]] bool is_factor() const { return last - first == 1; }
};

/// The order in which a chain takes the fewest multiplications, by the matrix-chain dynamic programme. Of
/// equally cheap orders it takes the one that is nearest to going from left to right.
class ChainOrder {
 public:
  /// Factor i is sides[i] x sides[i + 1].
  explicit ChainOrder(std::vector<Index> sides);

  [[nodiscard]] Subchain whole() const { return {0, std::ssize(sides_) - 1}; }

  /// Of several factors: the operands and the shape of the product that is made last.
  [[nodiscard]] Subchain left(Subchain part) const { return {part.first, split(part)}; }
  [[nodiscard]] Subchain right(Subchain part) const { return {split(part), part.last}; }
  [[nodiscard]] Shape shape(Subchain part) const { return shape(part, split(part)); }

  /// Each product, after those that give its operands.
  [[nodiscard]] std::vector<Subchain> products() const;

  /// The shapes of the products from left to right, for comparison.
  [[nodiscard]] std::vector<Shape> left_to_right() const;

  /// Such as "A1 * (A2 * A3)".
  [[nodiscard]] std::string formula(Subchain part, const std::function<std::string(Index)>& factor) const;

 private:
  [[nodiscard]] Index slot(Subchain part) const { return part.first * std::ssize(sides_) + part.last; }
  [[nodiscard]] Index split(Subchain part) const { return splits_.at(slot(part)); }
  [[nodiscard]] Shape shape(Subchain part, Index at) const {
    return {sides_.at(part.first), sides_.at(part.last), sides_.at(at)};
  }
  void append_products(Subchain part, std::vector<Subchain>& products) const;

  std::vector<Index> sides_;
  std::vector<Index> splits_;  ///< the first factor of each subchain's right operand
};

}  // namespace gridgemm::detail
