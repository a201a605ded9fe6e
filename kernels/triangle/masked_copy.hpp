#pragma once

#include "core/mask.hpp"
#include "kernels/element.hpp"

namespace gridgemm::detail::kernels {

/// to = from, within a triangle. Nothing outside it is read.
struct MaskedCopy {
  View from;
  View to;
  Runs rows;  ///< of both views, as the mask counts them
  Runs cols;
  Mask mask;
  bool zeros_outside = false;  ///< otherwise nothing is written there

  [[nodiscard]] MaskedCopy transposed() const {
    return {from.transposed(), to.transposed(), cols, rows, mask.transposed(), zeros_outside};
  }

  [[nodiscard]] GRIDGEMM_SHARED Index depth(Index i, Index j) const { return mask.depth(rows[i], cols[j]); }

  template <class E>
  [[nodiscard]] GRIDGEMM_SHARED E read(Index i, Index j) const {
    const Index inside = depth(i, j);
    if (inside < 0) return {};
    if (inside == 0 && mask.diagonal == OnDiagonal::one) return E::of(1, 0);
    const E value = elements<E>(from)[from.offset(i, j)].conjugated_if(from.conjugate);
    return inside == 0 && mask.diagonal == OnDiagonal::real ? E::of(value.re(), 0) : value;
  }

  template <class E>
  GRIDGEMM_SHARED void write(Index i, Index j, const E& value) const {
    if (zeros_outside || depth(i, j) >= 0) elements<E>(to)[to.offset(i, j)] = value;
  }
};

}  // namespace gridgemm::detail::kernels
