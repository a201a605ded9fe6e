#pragma once

#include "kernels/batch/totals.hpp"

namespace gridgemm::detail {

/// A device's part in a batch, besides its GEMMs. kernels/batch/work.hpp and totals.hpp say what each call
/// does. All are on the compute queue, and nothing is empty.
class PageKernels {
 public:
  virtual ~PageKernels() = default;

  virtual void run(const kernels::Gathering& work) = 0;
  virtual void run(const kernels::Totalling& work) = 0;

  /// The longest k that fuse() takes; 0 if the device gains nothing from it.
  [[nodiscard]] virtual Index longest_fused_k() const = 0;

  /// Returns how many rows of totals it sets.
  virtual Index fuse(const kernels::FusedSquares& work) = 0;
};

}  // namespace gridgemm::detail
