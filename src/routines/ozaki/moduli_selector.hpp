#pragma once

#include "routines/ozaki/native_error.hpp"
#include "routines/ozaki/scales.hpp"
#include "runtime/product.hpp"

namespace gridgemm::detail {

/// Finds the blocks of C that a number of moduli serves. In such a block:
///
///   1. Every entry is exact, or proved to be within t u |A||B|, where t counts its nonzero terms.
///   2. The errors that are to be expected are at most twice those of the native product, in the mean square.
///   3. Entries that are sums of small integers, or of other multiples of one unit, are exact.
///
/// Rules 1 and 2 need a lower bound on each entry of |A||B|. If all lines are dense and even, their norms
/// give one. Otherwise an 8-bit GEMM of the operands' magnitudes does.
class ModuliSelector {
 public:
  /// If there is a native product to fall back on: its alpha. No moduli then serve an entry that is not
  /// finite, or that could overflow; and the magnitudes of a part of k may do, though the decision is then
  /// coarser.
  using Fallback = std::optional<Scalar>;

  /// `scales` must outlive this.
  ModuliSelector(const Scales& scales, const NativeError& native, Fallback fallback);

  /// The fewest moduli that round nothing and serve all of C, if any do.
  [[nodiscard]] static std::optional<int> exact_moduli(const Scales& scales, Fallback fallback);

  /// The product of magnitudes that must be measured before unserved() is asked, if the norms are not enough.
  struct Magnitudes {
    Arithmetic arithmetic;
    Index k = 0;  ///< the first this many
  };
  [[nodiscard]] std::optional<Magnitudes> wanted() const;

  /// Runs that, by a plan for it that has been prepared. Returns what execute() does. Collective.
  Index measure(Team& team, const Plan& plan, Product product);

  /// 1 for each block that so many moduli do not serve.
  [[nodiscard]] std::vector<std::uint8_t> unserved(int moduli) const;

 private:
  struct Needs {
    int limit = 0;      ///< for rules 1 and 3
    double spread = 0;  ///< the mean square of the entries' norms over their sizes
  };

  [[nodiscard]] std::optional<Needs> needs_by_norms() const;
  [[nodiscard]] double entries_in(Index block) const;

  const Scales& scales_;
  kernels::EntryRules rules_;
  NativeError native_;
  std::vector<Needs> needs_;  ///< of each block
};

}  // namespace gridgemm::detail
