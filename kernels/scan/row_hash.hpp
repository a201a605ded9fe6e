#pragma once

#include "kernels/residue/bits.hpp"

namespace gridgemm::detail::kernels {

/// A hash of a row's bits and their columns. It is a sum of integers, so it does not depend on the order in
/// which the elements are taken. It is for accidents, and no defence against forgery.
struct RowHash {
  using Input = u64;  ///< the column's key
  static constexpr bool has_row_input = false;
  u64 sum = 0;

  template <class E>
  GRIDGEMM_SHARED void add(const E& element, u64 key) {
    for (const auto part : element.parts) {
      key = scrambled(key + same_bits<std::conditional_t<sizeof part == 8, u64, u32>>(part));
    }
    sum += key;
  }

  GRIDGEMM_SHARED void merge(const RowHash& other) { sum += other.sum; }
};

}  // namespace gridgemm::detail::kernels
