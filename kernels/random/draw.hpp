#pragma once

#include <cstdint>

namespace gridgemm::detail::kernels {

/// Names a random matrix.
struct Draw {
  std::uint64_t seed = 0;
  bool normal =
      false;  ///< standard normal values, whose last bits depend on the processor; else uniform in [-1, 1)
};

}  // namespace gridgemm::detail::kernels
