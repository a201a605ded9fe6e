#pragma once

#include "core/index.hpp"

namespace gridgemm::detail {

/// The smallest and the largest piece in which data crosses between host and device.
inline constexpr Index smallest_chunk = 4 * KiB;
inline constexpr Index largest_chunk = 32 * MiB;

/// A worker's staging space, in chunks.
inline constexpr Index device_chunks = 2;  ///< one each for the load and the store queue
inline constexpr Index ring_chunks = 3;    ///< pinned, between the device and files
inline constexpr Index bounce_chunks = 1;  ///< pinned, between the device and MPI
inline constexpr Index check_chunks = 4;   ///< the vectors of the moduli selector and the check, on the host

}  // namespace gridgemm::detail
