#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "kernels/residue/magnitudes.hpp"

// The CUDA kernels behind ResidueKernels, whose methods give their contracts. Nothing is empty. The caller
// checks cudaGetLastError.

namespace gridgemm::detail::kernels {

void split(cudaStream_t stream, const SplitCall& call, const SplitTable& table);
void take_magnitudes(cudaStream_t stream, const SplitCall& call, int planes);
void assess(cudaStream_t stream, const AssessCall& call);
void round_to_bf16(cudaStream_t stream, const View& from, const Planes& to);
void widen(cudaStream_t stream, const Residues& from, const Residues& to, int planes);
void rebuild(cudaStream_t stream, const RebuildCall& call, const Moduli& moduli);
void mark_infinities(cudaStream_t stream, const PlaneProduct& call, int planes);

/// Adds a dense array of integer products, with lines of `ld`, into the target's first plane.
void accumulate(cudaStream_t stream, const std::int32_t* products, Index ld, const Target& target,
                const Modulus& modulus);

/// A PlaneProduct but for its infinities, in one kernel, on compute capability 9.0 alone. `x` and `y`
/// describe the operands' planes in boxes of hopper_box x hopper_box x 1, with the 128-byte swizzle.
inline constexpr int hopper_box = 128;
void multiply_on_hopper(cudaStream_t stream, const CUtensorMap& x, const CUtensorMap& y,
                        const PlaneProduct& call, const ModulusTable& moduli, int multiprocessors);

}  // namespace gridgemm::detail::kernels
