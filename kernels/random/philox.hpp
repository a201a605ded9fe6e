#pragma once

#include <array>
#include <cstdint>

#include "kernels/element.hpp"

namespace gridgemm::detail::kernels {

using PhiloxWords = std::array<std::uint32_t, 4>;

/// The counter-based generator Philox4x32-10, of Salmon, Moraes, Dror and Shaw (SC11).
/// The key's first word is the low half of `key`.
GRIDGEMM_SHARED PhiloxWords philox(PhiloxWords counter, std::uint64_t key) {
  auto key_0 = std::uint32_t(key);
  auto key_1 = std::uint32_t(key >> 32);
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * counter[0];
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * counter[2];
    counter = {std::uint32_t(second >> 32) ^ counter[1] ^ key_0, std::uint32_t(second),
               std::uint32_t(first >> 32) ^ counter[3] ^ key_1, std::uint32_t(first)};
    key_0 += 0x9E3779B9;
    key_1 += 0xBB67AE85;
  }
  return counter;
}

}  // namespace gridgemm::detail::kernels
