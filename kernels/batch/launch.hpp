#pragma once

#include "kernels/batch/totals.hpp"
#include "kernels/launch.hpp"

// The CUDA kernels behind PageKernels. The caller checks cudaGetLastError.

namespace gridgemm::detail::kernels {

void run(cudaStream_t stream, const Gathering& work);
void run(cudaStream_t stream, const Totalling& work);

/// With that much shared memory for a block.
Index longest_fused_k(Index shared_bytes);
Index fuse(cudaStream_t stream, const FusedSquares& work, int multiprocessors);

}  // namespace gridgemm::detail::kernels
