#pragma once

#include "engine/guard/sample.hpp"
#include "kernels/residue/operands.hpp"

namespace gridgemm::detail {

/// What summing a sample's entries shows. Sizes are in |A||B|, and a spread is the square of an entry's norms
/// over its size.
struct NativeError {
  /// The mean square of an entry's error over its size that residues may add, and still err at most twice as
  /// much as the native product does.
  double allowed = 0;
  double spread = 0;     ///< the mean; 0 if no sampled entry has a term
  Index enough_k = 0;    ///< the first this many terms have a fair part of every entry's size
  double looseness = 1;  ///< how many times the product of magnitudes over those overstates a spread
};

/// Follows the partial sums of a native product that takes k in sweeps of `sweep`, and adds those up. The
/// lines are the sample's. `enough_k` is all of k unless `may_cut`. All processors give the same result.
NativeError native_error(const Sample& sample, Shifts shifts, const Sample::PerLine<kernels::Line>& rows,
                         const Sample::PerLine<kernels::Line>& cols, Index sweep, bool may_cut);

}  // namespace gridgemm::detail
