#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <random>

#include "routines/gemm/plan.hpp"

namespace gridgemm::detail {

/// Seeded choices. Ranks that use one seed make the same choices.
class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}

  Index between(Index low, Index high) { return low + Index(engine_() % std::uint64_t(high - low + 1)); }
  bool coin() { return between(0, 1) == 1; }
  double uniform() { return double(engine_() >> 11) * 0x1p-52 - 1; }

  template <class T>
  T pick(std::initializer_list<T> options) {
    return options.begin()[between(0, Index(options.size()) - 1)];
  }

  Type type() { return pick({Type::f32, Type::f64, Type::c64, Type::c128}); }
  Order order() { return pick({Order::column_major, Order::row_major}); }
  Index extent(Index most) { return between(0, 19) == 0 ? between(0, 1) : between(1, most); }

  /// A grid of exactly `workers`, numbered in any order.
  Grid grid(int workers) {
    std::array<int, 3> sizes{1, 1, 1};
    for (int rest = workers, factor = 2; rest > 1;) {
      if (rest % factor != 0) {
        ++factor;
        continue;
      }
      sizes.at(between(0, 2)) *= factor;
      rest /= factor;
    }
    std::array<std::size_t, 3> order{0, 1, 2};
    for (Index turns = between(0, 5); turns > 0; --turns) std::next_permutation(order.begin(), order.end());
    std::array<Fiber, 3> fibers;
    int stride = 1;
    for (const std::size_t dimension : order) {
      fibers.at(dimension) = {sizes.at(dimension), stride, workers};
      stride *= sizes.at(dimension);
    }
    return {fibers[0], fibers[1], fibers[2]};
  }

  /// Any plan that is valid, whether or not a planner would choose it.
  Plan plan(int workers, const Shape& most, std::initializer_list<Residence> residences) {
    Plan plan{{extent(most.m), extent(most.n), extent(most.k)}, type()};
    for (Operand* operand : {&plan.a, &plan.b, &plan.c}) {
      operand->residence = coin() ? Residence::device : pick(residences);
      operand->order = order();
      operand->conjugate = operand != &plan.c && is_complex(plan.type) && coin();
    }
    const auto size = [&](Index extent, Index least) {
      return pick({between(least, least + 6), between(least, extent + least), extent + 1});
    };
    plan.distribute(grid(workers), {size(most.m / 2, 1), size(most.n / 2, 1), size(most.k / 2, 1)});
    plan.block_rows = size(most.m, most.m / 4);
    plan.block_cols = size(most.n, most.n / 4);
    plan.panel = size(most.k, most.k / 8);
    plan.lookahead = int(between(0, 3));
    plan.repack = coin();
    plan.start = pick({Start::whole, Start::ramp, Start::own_tiles});
    plan.owners_take_turns = between(0, 3) == 0;
    plan.strassen = coin();
    return plan;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace gridgemm::detail
