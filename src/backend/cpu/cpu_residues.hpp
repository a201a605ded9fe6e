#pragma once

#include <functional>

#include "backend/residue_kernels.hpp"

namespace gridgemm::detail {

/// Multiplies residues in SGEMM, which is exact for short sums. It gives a GPU's bits, far below DGEMM's
/// speed.
class CpuResidues final : public ResidueKernels {
 public:
  /// `submit` runs a job on the compute queue, with the BLAS's threads set.
  explicit CpuResidues(std::function<void(std::function<void()>)> submit) : submit_(std::move(submit)) {}

  void split(const kernels::SplitCall& call, const kernels::Moduli& moduli) override;
  void take_magnitudes(const kernels::SplitCall& call, int planes) override;
  void multiply(const kernels::PlaneProduct& call, const kernels::ModulusTable& moduli) override;
  void widen(const kernels::Residues& from, const kernels::Residues& to, int planes) override;
  void rebuild(const kernels::RebuildCall& call, const kernels::Moduli& moduli) override;
  void assess(const kernels::AssessCall& call) override;

 private:
  std::function<void(std::function<void()>)> submit_;
};

}  // namespace gridgemm::detail
