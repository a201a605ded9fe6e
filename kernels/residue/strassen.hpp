#pragma once

#include <array>

// Strassen's identities: seven products of halves in place of eight. On residues they are exact, so they
// change no bit of the result. The products are taken one at a time: splitting forms the sum of an operand's
// quarters, and the GEMM adds the product into the quarters of C. So they need no more room than one product.

namespace gridgemm::detail::kernels {

inline constexpr int most_quarters = 4;

/// A signed sum of a matrix's quarters.
struct Quarters {
  struct Term {
    int row = 0;  ///< 0 for the first half, and 1 for the second
    int col = 0;
    int sign = 1;
  };
  int count = 1;
  std::array<Term, most_quarters> terms{};
};

/// The product of the sums `a` and `b`, which is added into each term of `c`. B's rows are its columns here.
/// By default it is the product of the whole operands.
struct StrassenProduct {
  Quarters a;
  Quarters b;
  Quarters c;
};

inline constexpr std::array<StrassenProduct, 7> strassen_products{{
    {{2, {{{0, 0}, {1, 1}}}}, {2, {{{0, 0}, {1, 1}}}}, {2, {{{0, 0}, {1, 1}}}}},
    {{2, {{{1, 0}, {1, 1}}}}, {1, {{{0, 0}}}}, {2, {{{1, 0}, {1, 1, -1}}}}},
    {{1, {{{0, 0}}}}, {2, {{{1, 0}, {1, 1, -1}}}}, {2, {{{0, 1}, {1, 1}}}}},
    {{1, {{{1, 1}}}}, {2, {{{0, 1}, {0, 0, -1}}}}, {2, {{{0, 0}, {1, 0}}}}},
    {{2, {{{0, 0}, {0, 1}}}}, {1, {{{1, 1}}}}, {2, {{{0, 0, -1}, {0, 1}}}}},
    {{2, {{{1, 0}, {0, 0, -1}}}}, {2, {{{0, 0}, {1, 0}}}}, {1, {{{1, 1}}}}},
    {{2, {{{0, 1}, {1, 1, -1}}}}, {2, {{{0, 1}, {1, 1}}}}, {1, {{{0, 0}}}}},
}};

inline StrassenProduct strassen_product(int levels, int number) {
  if (levels == 0) return {};
  const StrassenProduct outer = strassen_product(levels - 1, number / 7);
  const StrassenProduct& inner = strassen_products.at(number % 7);
  const auto nest = [](const Quarters& x, const Quarters& y) {
    Quarters all{0};
    for (int i = 0; i < x.count * y.count; ++i) {
      const auto [s, t] = std::array{x.terms.at(i / y.count), y.terms.at(i % y.count)};
      all.terms.at(all.count++) = {2 * s.row + t.row, 2 * s.col + t.col, s.sign * t.sign};
    }
    return all;
  };
  return {nest(outer.a, inner.a), nest(outer.b, inner.b), nest(outer.c, inner.c)};
}

}  // namespace gridgemm::detail::kernels
