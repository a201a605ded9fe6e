#pragma once

#include <array>

#include "kernels/residue/bits.hpp"

namespace gridgemm::detail::kernels {

/// Leaves in a warp's first lane what `merge` makes of the values of all its lanes.
template <class T>
__device__ void merge_over_warp(T& value) {
  for (int distance = 16; distance > 0; distance /= 2) {
    auto words = same_bits<std::array<u32, sizeof(T) / 4>>(value);
#pragma unroll
    for (u32& word : words) word = __shfl_down_sync(~0U, word, distance);
    value.merge(same_bits<T>(words));
  }
}

__device__ inline void atomic_add(u64& total, u64 value) {
  atomicAdd(reinterpret_cast<unsigned long long*>(&total), value);
}

}  // namespace gridgemm::detail::kernels
