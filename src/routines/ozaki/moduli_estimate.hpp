#pragma once

#include "routines/ozaki/sample.hpp"

namespace gridgemm::detail {

/// What the exponents of a sample say of a product, before anything is scanned. It only saves time: nothing
/// that the moduli selector proves rests on it.
///
/// An entry's gap is the number of bits by which its largest term falls short of the product of its lines'
/// largest elements. Residues must carry about that many bits more than dense data needs.
class ModuliEstimate {
 public:
  /// `sample` must outlive this.
  explicit ModuliEstimate(const Sample& sample);

  /// The share of the entries that need more than this many further bits, however they are balanced.
  [[nodiscard]] double share_beyond(int bits) const;

  /// Whether it is worth scanning for shifts; and whether these narrow the gaps.
  [[nodiscard]] bool may_gain_from_balancing() const;
  [[nodiscard]] bool gains_from(Shifts shifts) const;

  /// An exponent that the sampled elements of A, and of B, are below, once they are balanced.
  [[nodiscard]] std::array<int, 2> tops(Shifts shifts) const;

 private:
  using Exponents = std::vector<std::int16_t>;       ///< of a line's words, with the bias of a double
  using Tops = std::array<Sample::PerLine<int>, 2>;  ///< the largest exponent of each line of A, and of B

  struct Line {
    Exponents exponents;
    int width = 0;  ///< bits from its largest element to its last bit, at most
    bool finite = true;
  };

  [[nodiscard]] Tops tops_with(const Exponents& shifts) const;
  [[nodiscard]] double mean_gap(const Tops& tops) const;

  const Sample& sample_;
  Sample::PerLine<Line> a_;
  Sample::PerLine<Line> b_;
  Sample::PerEntry<int> largest_term_{};
  Sample::PerEntry<int> terms_{};
  Tops plain_{};
  Tops evened_{};  ///< under shifts that suit the sample alone
};

}  // namespace gridgemm::detail
