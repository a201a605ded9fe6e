#pragma once

#include <map>

#include "backend/cuda/matmul.hpp"
#include "backend/residue_kernels.hpp"

namespace gridgemm::detail {

/// On compute capability 9.0 one kernel multiplies and reduces. Elsewhere, or with
/// GRIDGEMM_PORTABLE_KERNELS=1, cuBLASLt multiplies blocks into the workspace and another kernel reduces
/// them.
class CudaResidues final : public ResidueKernels {
 public:
  CudaResidues(int gpu, cudaStream_t compute, cudaStream_t store, cublasLtHandle_t lt);

  void split(const kernels::SplitCall& call, const kernels::Moduli& moduli) override;
  void take_magnitudes(const kernels::SplitCall& call, int planes) override;
  void multiply(const kernels::PlaneProduct& call, const kernels::ModulusTable& moduli) override;
  [[nodiscard]] bool multiplies_triangles() const override { return fused_; }
  void widen(const kernels::Residues& from, const kernels::Residues& to, int planes) override;
  void rebuild(const kernels::RebuildCall& call, const kernels::Moduli& moduli) override;
  void assess(const kernels::AssessCall& call) override;

 private:
  void multiply_in_blocks(const kernels::PlaneProduct& call, const kernels::ModulusTable& moduli);
  const cublasLtMatmulAlgo_t& fastest_kernel(const Matmul& matmul, const BlasCall& block,
                                             Index workspace_bytes);
  void run(const Matmul& matmul, const cublasLtMatmulAlgo_t& kernel, const BlasCall& block) const;

  int gpu_;
  cudaStream_t compute_;
  cudaStream_t store_;
  cublasLtHandle_t lt_;
  int multiprocessors_;
  bool fused_;
  std::map<std::array<Index, 5>, cublasLtMatmulAlgo_t> fastest_;  ///< by shape, ld and workspace
};

}  // namespace gridgemm::detail
