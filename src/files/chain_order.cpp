#include "files/chain_order.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gridgemm::detail {

ChainOrder::ChainOrder(std::vector<Index> sides)
    : sides_(std::move(sides)), splits_(sides_.size() * sides_.size()) {
  const Index factors = whole().last;
  std::vector<double> costs(splits_.size());
  for (Index length = 2; length <= factors; ++length) {
    for (Subchain part{0, length}; part.last <= factors; ++part.first, ++part.last) {
      double& least = costs[slot(part)] = HUGE_VAL;
      for (Index at = part.last - 1; at > part.first; --at) {
        const auto [m, n, k] = shape(part, at);
        // A product with no k still has to fill its result.
        const double cost = costs[slot({part.first, at})] + costs[slot({at, part.last})] +
                            double(m) * double(n) * double(std::max<Index>(k, 1));
        if (cost >= least) continue;
        least = cost;
        splits_[slot(part)] = at;
      }
    }
  }
}

std::vector<Subchain> ChainOrder::products() const {
  std::vector<Subchain> all;
  append_products(whole(), all);
  return all;
}

void ChainOrder::append_products(Subchain part, std::vector<Subchain>& products) const {
  if (part.is_factor()) return;
  append_products(left(part), products);
  append_products(right(part), products);
  products.push_back(part);
}

std::vector<Shape> ChainOrder::left_to_right() const {
  std::vector<Shape> shapes;
  for (Index last = 2; last <= whole().last; ++last) shapes.push_back(shape({0, last}, last - 1));
  return shapes;
}

std::string ChainOrder::formula(Subchain part, const std::function<std::string(Index)>& factor) const {
  if (part.is_factor()) return factor(part.first);
  const auto operand = [&](Subchain side) {
    return side.is_factor() ? formula(side, factor) : std::string("(").append(formula(side, factor)) + ")";
  };
  return operand(left(part)) + " * " + operand(right(part));
}

}  // namespace gridgemm::detail
