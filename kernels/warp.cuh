#pragma once

#include <array>

#include "kernels/residue/bits.hpp"

namespace gridgemm::detail::kernels {

/// The value of the lane whose number differs in those bits. The whole warp calls it.
template <class T>
__device__ T exchanged(const T& value, u32 bits) {
  auto words = same_bits<std::array<u32, sizeof(T) / 4>>(value);
#pragma unroll
  for (u32& word : words) word = __shfl_xor_sync(~0U, word, int(bits));
  return same_bits<T>(words);
}

/// Leaves in the first of `lanes` lanes, which are `apart`, what `merge` makes of their values. The whole
/// warp calls it.
template <class T>
__device__ void merge_over_lanes(T& value, int lanes = 32, int apart = 1) {
  for (int distance = lanes / 2 * apart; distance >= apart; distance /= 2)
    value.merge(exchanged(value, distance));
}

__device__ inline void atomic_add(u64& total, u64 value) {
  atomicAdd(reinterpret_cast<unsigned long long*>(&total), value);
}

}  // namespace gridgemm::detail::kernels
