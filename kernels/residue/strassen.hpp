#pragma once

#include <array>

// One level of Strassen's identities: seven products of halves in place of eight. On residues they are exact,
// so they change no bit of the result. Splitting forms the sums of quarters, and rebuilding adds up the
// products.
//
// An operand's quarter q has the second half of its lines if q >= 2, and the second half of k if q is odd.

namespace gridgemm::detail::kernels {

/// For each product, the sign with which each quarter goes into it.
using Mixture = std::array<std::array<signed char, 4>, 7>;

inline constexpr Mixture strassen_a{
    {{1, 0, 0, 1}, {0, 0, 1, 1}, {1, 0, 0, 0}, {0, 0, 0, 1}, {1, 1, 0, 0}, {-1, 0, 1, 0}, {0, 1, 0, -1}}};
inline constexpr Mixture strassen_b{
    {{1, 0, 0, 1}, {1, 0, 0, 0}, {0, 0, 1, -1}, {-1, 1, 0, 0}, {0, 0, 0, 1}, {1, 0, 1, 0}, {0, 1, 0, 1}}};

/// The products whose sum is some part of C. Of four, the first is subtracted.
struct Terms {
  int count = 1;
  std::array<int, 4> products{};
};

/// By the half of C's rows, then of its columns.
inline constexpr std::array<std::array<Terms, 2>, 2> strassen_c{
    {{{{4, {4, 0, 3, 6}}, {2, {2, 4}}}}, {{{2, {1, 3}}, {4, {1, 0, 2, 5}}}}}};

}  // namespace gridgemm::detail::kernels
