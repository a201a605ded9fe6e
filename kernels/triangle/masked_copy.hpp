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

  template <class E>
  GRIDGEMM_SHARED void copy(Index i, Index j) const {
    const Index depth = mask.depth(rows[i], cols[j]);
    E& target = elements<E>(to)[to.offset(i, j)];
    if (depth < 0) {
      if (zeros_outside) target = E{};
    } else if (depth == 0 && mask.diagonal == OnDiagonal::one) {
      target = E::of(1, 0);
    } else {
      const E value = elements<E>(from)[from.offset(i, j)].conjugated_if(from.conjugate);
      target = depth == 0 && mask.diagonal == OnDiagonal::real ? E::of(value.re(), 0) : value;
    }
  }
};

}  // namespace gridgemm::detail::kernels
