#pragma once

#include "core/queue.hpp"
#include "kernels/residue/magnitudes.hpp"

namespace gridgemm::detail {

/// A device's part in multiplying through 8-bit residues. The calls' types say what each
/// does. Every device gives the same bits. Nothing is empty, and what is written in C's shape is
/// column-major.
class ResidueKernels {
 public:
  virtual ~ResidueKernels() = default;

  /// These three are on the compute queue.
  virtual void split(const kernels::SplitCall& call, const kernels::Moduli& moduli) = 0;
  virtual void take_magnitudes(const kernels::SplitCall& call, int planes) = 0;
  virtual void multiply(const kernels::PlaneProduct& call, const kernels::ModulusTable& moduli) = 0;

  /// Whether multiply() does leave out most of what a call does not want.
  [[nodiscard]] virtual bool multiplies_triangles() const { return false; }

  /// These three are on the store queue. The first copies planes into wider words.
  virtual void widen(const kernels::Residues& from, const kernels::Residues& to, int planes) = 0;
  virtual void rebuild(const kernels::RebuildCall& call, const kernels::Moduli& moduli) = 0;
  virtual void assess(const kernels::AssessCall& call) = 0;
};

}  // namespace gridgemm::detail
