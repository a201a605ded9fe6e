#pragma once

#include <array>

// Strassen's identities: seven products of halves in place of eight. On residues they are exact, so they
// change no bit of the result. The products are taken one at a time: splitting forms the sum of an operand's
// quarters, and the GEMM adds the product into the quarters of C. So they need no more room than one product.

namespace gridgemm::detail::kernels {

inline constexpr int most_quarters = 2;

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

}  // namespace gridgemm::detail::kernels
