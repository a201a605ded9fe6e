#pragma once

#include <optional>
#include <string>

#include "routines/gemm/plan.hpp"
#include "routines/ozaki/moduli_blocks.hpp"
#include "routines/ozaki/moduli_estimate.hpp"
#include "routines/ozaki/row_statistics.hpp"

namespace gridgemm::detail {

/// How one pass turns A and B into planes of bytes.
struct Scaling {
  struct Side {
    const LineStatistics* statistics = nullptr;
    kernels::Lines window;  ///< but for `all` and `at`
  };
  Side a;
  Side b;
  Shifts shifts;
  std::span<const std::uint8_t> skipped;  ///< Division::skipped, if a fallback takes some blocks
  kernels::EntryRules rules;              ///< for the product of magnitudes
};

/// The powers of two that turn the lines of A and B into integers, and what that rounding costs. All of it
/// depends on the values alone, so it is the same on any grid and back end. A Scaling refers to its Scales.
class Scales {
 public:
  /// How the scales of A and B are related.
  enum class Pairing {
    alike,     ///< each is found by one rule
    lopsided,  ///< A takes up the room that B's powers of two leave, so X times its transpose is not
               ///< symmetric
    gram,      ///< B is A's transpose, so one scan may serve both; its roundings then depend on the grid
  };

  /// Scans the operands, as those shifts balance them. Collective; needs staging.
  Scales(Team& team, const Matrix& a, const Matrix& b, const ModuliEstimate& outlook,
         std::vector<std::int16_t> shifts, Pairing pairing);

  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] const ModuliBlocks& blocks() const { return blocks_; }
  [[nodiscard]] const LineStatistics& a() const { return a_; }
  [[nodiscard]] const LineStatistics& b() const { return b_ ? *b_ : a_; }
  [[nodiscard]] Shifts shifts() const { return shifts_; }
  [[nodiscard]] bool finite() const { return (a_.nonfinite | b().nonfinite) == 0; }

  /// The Lines::limit that both operands reach with that many moduli.
  [[nodiscard]] int limit(int moduli) const;

  /// With planes for infinite terms, if there are any.
  [[nodiscard]] Arithmetic arithmetic(int moduli) const;

  /// One pass with that many moduli, enough or not.
  [[nodiscard]] Scaling scaling(int moduli) const;

  /// The fewest moduli with which no entry errs by more than this times the norms of its lines.
  [[nodiscard]] int moduli_for(double tolerance) const;

  /// Passes with the most moduli, over bands of exponents that each become integers without loss. Their
  /// products add up to the whole.
  [[nodiscard]] std::vector<Scaling> exponent_bands() const;

  /// Names the line whose elements are furthest apart.
  [[nodiscard]] std::string widest_line() const;

 private:
  Type type_;
  ModuliBlocks blocks_;
  std::vector<std::int16_t> shifts_;
  bool lopsided_;
  LineStatistics a_;
  std::optional<LineStatistics> b_;  ///< unless they are A's
};

/// The mean square of the steps in which a band's lines are rounded, over their norms; 0 if they are exact.
double mean_square_step(const LineStatistics::Band& band, int limit);

/// With that many moduli an entry errs by at most this times the norms of its row of A and its column of B.
double normwise_error(Type type, Index k, int moduli);

}  // namespace gridgemm::detail
