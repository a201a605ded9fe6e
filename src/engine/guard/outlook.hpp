#pragma once

#include "engine/guard/sample.hpp"

namespace gridgemm::detail {

/// What the exponents of a sample say of a product, before anything is scanned. It only saves time: nothing
/// that the guard proves rests on it.
///
/// An entry's gap is the number of bits by which its largest term falls short of the product of its lines'
/// largest elements. Residues must carry about that many bits more than dense data needs.
class Outlook {
 public:
  /// `sample` must outlive this.
  explicit Outlook(const Sample& sample);

  /// The share of the entries that need more than this many further bits, however they are balanced.
  [[nodiscard]] double share_beyond(int bits) const;

  /// Whether it is worth scanning for shifts; and whether these narrow the gaps.
  [[nodiscard]] bool may_gain_from_balancing() const;
  [[nodiscard]] bool gains_from(Shifts shifts) const;

  /// An exponent that the sampled elements of A, and of B, are below, once they are balanced.
  [[nodiscard]] std::array<int, 2> tops(Shifts shifts) const;

 private:
  using Exponents = Sample::PerLine<std::int16_t>;
  using Tops = std::array<Exponents, 2>;  ///< of A's lines, and of B's

  struct Side {
    explicit Side(const Sample::Side& values, int parts_per_element);

    std::vector<Exponents> exponents;  ///< for each sampled k, with the bias of a double
    Sample::PerLine<int> width{};      ///< bits from a line's largest element to its last bit, at most
    Sample::PerLine<bool> finite{};
  };

  [[nodiscard]] Tops tops_with(Shifts by_position) const;
  [[nodiscard]] Tops balanced_tops(Shifts shifts) const;
  [[nodiscard]] double mean_gap(const Tops& tops) const;

  const Sample& sample_;
  Side a_;
  Side b_;
  Sample::PerEntry<std::int16_t> largest_term_{};
  Sample::PerEntry<std::int16_t> terms_{};
  Tops plain_{};
  Tops evened_{};  ///< under shifts that suit the sample alone
};

}  // namespace gridgemm::detail
