#pragma once

#include "core/queue.hpp"
#include "kernels/residue/operands.hpp"

namespace gridgemm::detail {

/// A device's part in multiplying through 8-bit residues. kernels/residue/operands.hpp says what each call
/// does. Every device gives the same bits. Nothing is empty, and what is written in C's shape is
/// column-major.
class ResidueKernels {
 public:
  virtual ~ResidueKernels() = default;

  /// These two are on the compute queue.
  virtual void split(const kernels::SplitCall& call, const kernels::Moduli& moduli) = 0;
  virtual void multiply(const kernels::PlaneProduct& call, const kernels::Moduli& moduli) = 0;

  /// These two are on the store queue. The first copies residues into wider words.
  virtual void widen(const kernels::Residues& from, const kernels::Residues& to, int planes) = 0;
  virtual void rebuild(const kernels::RebuildCall& call, const kernels::Moduli& moduli) = 0;
};

}  // namespace gridgemm::detail
