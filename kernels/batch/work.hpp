#pragma once

#include <cfloat>

#include "kernels/batch/pages.hpp"
#include "kernels/check/sums.hpp"

// What a batch does to its pages besides multiplying them, entry by entry.

namespace gridgemm::detail::kernels {

/// to = alpha * weights * from + beta * added, for each entry of `to`. Where a weight is 0, `from` is not
/// read. `from` and `added` are converted to the type of `to` first. Those without data are left out.
struct Gathering {
  Pages to;
  Pages from;
  Pages weights;
  bool scales = true;  ///< otherwise the weights only drop entries
  Wide alpha{1, 0};
  Pages added;
  Wide beta{1, 0};
  bool mirrors = false;  ///< `from` is `to` turned, and what is above the diagonal stays; if conjugated, that
                         ///< is made real
  Index* nonfinite = nullptr;     ///< pinned; set to 1 if an entry of `to` is NaN or infinite
  Index* out_of_range = nullptr;  ///< likewise, if scaling one made it overflow or underflow
};

/// An entry that is an E, or the like in double precision.
template <class E>
GRIDGEMM_SHARED E narrowed(const Pages& pages, Index page, Index i, Index j) {
  using Real = typename E::Real;
  const Index at = pages.offset(page, i, j);
  if (sizeof(Real) == 8 || !is_double(pages.type))
    return reinterpret_cast<const E*>(pages.data)[at].conjugated_if(pages.conjugate);
  const auto wide = reinterpret_cast<const Element<double, E::is_complex>*>(pages.data)[at];
  return E::of(Real(wide.re()), Real(wide.im())).conjugated_if(pages.conjugate);
}

/// An entry of any type, as the E of that `type`.
template <class E>
GRIDGEMM_SHARED E converted(const Pages& pages, Type type, Index page, Index i, Index j) {
  if (pages.type == type)
    return reinterpret_cast<const E*>(pages.data)[pages.offset(page, i, j)].conjugated_if(pages.conjugate);
  const Wide wide = widened(pages, page, i, j);
  return E::of(typename E::Real(wide.re), typename E::Real(wide.im));
}

/// Whether it is finite, and has all its digits.
template <class E>
GRIDGEMM_SHARED bool in_range(const E& entry) {
  constexpr bool wide = sizeof(typename E::Real) == 8;
  const double size = Wide{entry.re(), entry.im()}.magnitude();
  return size >= (wide ? DBL_MIN : FLT_MIN) && size <= (wide ? DBL_MAX : FLT_MAX);
}

template <class E>
GRIDGEMM_SHARED void gather_entry(const Gathering& g, Index page, Index i, Index j) {
  if (g.mirrors && i < j) return;
  const E weight = g.weights.data == nullptr ? E::of(1, 0) : narrowed<E>(g.weights, page, i, j);
  E value{};
  if (g.from.data != nullptr && (weight.re() != 0 || weight.im() != 0)) {
    const E given = converted<E>(g.from, g.to.type, page, i, j);
    value = scaled(g.alpha, g.scales ? scaled({weight.re(), weight.im()}, given) : given);
    if (g.out_of_range != nullptr && in_range(given) && !in_range(value)) *g.out_of_range = 1;
  }
  if (g.added.data != nullptr) {
    const E old = scaled(g.beta, converted<E>(g.added, g.to.type, page, i, j));
    value = E::of(value.re() + old.re(), value.im() + old.im());
  }
  if (g.mirrors && g.from.conjugate && i == j) value = E::of(value.re(), 0);
  reinterpret_cast<E*>(g.to.data)[g.to.offset(page, i, j)] = value;
  if (g.nonfinite != nullptr && value.re() * 0 + value.im() * 0 != 0) *g.nonfinite = 1;
}

/// totals(block, page * n + j) add up to the sum over i of (alpha * a * diag(weights) * b + beta * c)(page,
/// i, j) squared, in f64. `a` and `c` are single pages, and `c` one column. No entry of that product is
/// stored, and a weight of 0 costs no arithmetic.
struct FusedSquares {
  Pages a;
  Pages b;
  Pages weights;
  Pages c;  ///< no data when beta is 0
  Index pages = 1;
  double alpha = 1;
  double beta = 0;
  double* totals = nullptr;  ///< of fused_blocks rows
  double* probe = nullptr;   ///< gets probe_entry(page * n + j)
  double* probed = nullptr;  ///< gets each row of the product, over all pages, times that
  double* energies =
      nullptr;  ///< fused_threads for each row of totals; they add up the squares of those terms
  std::byte* workspace = nullptr;  ///< of fused_bytes()
};

inline constexpr Index fused_blocks = 256;  ///< at most
inline constexpr Index fused_threads = 256;
inline constexpr Index fused_width = 32;  ///< columns that a warp takes

constexpr Index fused_bytes(Index pages, Index n, Index k) {
  return pages * ceil_div(n, fused_width) * (round_up(k, 4) + 4) * (fused_width + 1) * Index(sizeof(double));
}

}  // namespace gridgemm::detail::kernels
