#pragma once

#include "kernels/element.hpp"

// The small diagonal blocks of TRSM and TRMM. Nothing is inverted, and the order of the operations is fixed,
// so all back ends give the same bits.

// A CPU's vectors are to run across the columns, with the sums in registers. Left alone, the compiler takes
// the loop over the terms, and transposes.
#ifdef __CUDACC__
#define GRIDGEMM_LANES
#define GRIDGEMM_NO_LANES
#else
#define GRIDGEMM_LANES _Pragma("GCC unroll 16")
#define GRIDGEMM_NO_LANES asm("")
#endif

namespace gridgemm::detail::kernels {

/// What is done with a triangular T to a matrix X, in place.
struct Triangular {
  Triangle triangle = Triangle::lower;
  Diagonal diagonal = Diagonal::non_unit;
  bool solves = true;  ///< X becomes the solution of T Y = X; otherwise T X
};

template <class E>
GRIDGEMM_SHARED E product_of(const E& x, const E& y) {
  if constexpr (E::is_complex) {
    return E::of(x.re() * y.re() - x.im() * y.im(), x.re() * y.im() + x.im() * y.re());
  } else {
    return E::of(x.re() * y.re(), 0);
  }
}

/// By Smith's method, which squares neither part of the divisor.
template <class E>
GRIDGEMM_SHARED E quotient_of(const E& x, const E& y) {
  if (y.im() == 0) return E::of(x.re() / y.re(), x.im() / y.re());
  if (std::fabs(y.re()) >= std::fabs(y.im())) {
    const auto ratio = y.im() / y.re();
    const auto divisor = y.re() + y.im() * ratio;
    return E::of((x.re() + x.im() * ratio) / divisor, (x.im() - x.re() * ratio) / divisor);
  }
  const auto ratio = y.re() / y.im();
  const auto divisor = y.re() * ratio + y.im();
  return E::of((x.re() * ratio + x.im()) / divisor, (x.im() * ratio - x.re()) / divisor);
}

/// A kernel copies T and some columns of X to fast memory, and works there. An upper triangle is taken from
/// its last row, which makes it a lower one.
struct Substitution : Triangular {
  static constexpr int largest_side = 32;
  static constexpr int packed_size = largest_side * (largest_side + 1) / 2;

  View t;  ///< plain and square; only its triangle is read
  View x;  ///< plain

  [[nodiscard]] GRIDGEMM_SHARED int side() const { return int(t.rows.count); }
  static GRIDGEMM_SHARED int packed(int i, int j) { return i * (i + 1) / 2 + j; }

  /// For j up to i. A solve subtracts the terms before the diagonal, so it negates them here.
  template <class E>
  [[nodiscard]] GRIDGEMM_SHARED E entry_of_t(int i, int j) const {
    const E value = elements<E>(t)[t.offset(row(i), row(j))];
    return solves && j < i ? E::of(-value.re(), -value.im()) : value;
  }

  template <class E>
  [[nodiscard]] GRIDGEMM_SHARED E& entry_of_x(int i, Index col) const {
    return elements<E>(x)[x.offset(row(i), col)];
  }

  /// On that many neighbouring columns of a tile, whose rows are `stride` apart.
  template <class E, int Columns>
  GRIDGEMM_SHARED void run(const E* packed_t, E* tile, Index stride) const {
    solves ? sweep<E, Columns, true>(packed_t, tile, stride)
           : sweep<E, Columns, false>(packed_t, tile, stride);
  }

 private:
  /// A GPU's thread has one column, so it can only hide its loads if these loops have constant bounds.
  /// Complex ones have more arithmetic to hide them behind, and would take long to compile.
  template <class E, int Columns, bool Solves>
  GRIDGEMM_SHARED void sweep(const E* packed_t, E* tile, Index stride) const {
    const bool unit = diagonal == Diagonal::unit;
    GRIDGEMM_UNROLL_BY((E::is_complex ? 1 : largest_side))
    for (int step = 0; step < largest_side; ++step) {
      const int i = Solves ? step : largest_side - 1 - step;
      if (i >= side()) continue;
      const E* const line = packed_t + packed(i, 0);
      E* const own = tile + i * stride;
      E sums[Columns];  // NOLINT(modernize-avoid-c-arrays): also used on the device
      const E pivot = line[i];
      GRIDGEMM_LANES
      for (int c = 0; c < Columns; ++c) sums[c] = own[c];
      if (!Solves && !unit) {
        GRIDGEMM_LANES
        for (int c = 0; c < Columns; ++c) sums[c] = product_of(pivot, sums[c]);
      }
      GRIDGEMM_UNROLL
      for (int j = 0; j < i; ++j) {
        GRIDGEMM_NO_LANES;
        GRIDGEMM_LANES
        for (int c = 0; c < Columns; ++c) {
          const E term = product_of(line[j], tile[j * stride + c]);
          sums[c] = E::of(sums[c].re() + term.re(), sums[c].im() + term.im());
        }
      }
      if (Solves && !unit) {
        GRIDGEMM_LANES
        for (int c = 0; c < Columns; ++c) sums[c] = quotient_of(sums[c], pivot);
      }
      GRIDGEMM_LANES
      for (int c = 0; c < Columns; ++c) own[c] = sums[c];
    }
  }

  [[nodiscard]] GRIDGEMM_SHARED int row(int i) const {
    return triangle == Triangle::lower ? i : side() - 1 - i;
  }
};

}  // namespace gridgemm::detail::kernels
