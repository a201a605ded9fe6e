#pragma once

#include <vector>

#include "routines/gemm/planner/planner.hpp"

// A Gram product computes strips that cover the upper triangle of C, and mirrors it. Each strip is a
// window: rows from the diagonal to the right, or columns from the top to the diagonal.

namespace gridgemm::detail {

/// Twelve strips cover 0.54 of C. More would gain less than their smaller GEMMs lose.
inline constexpr int most_strips = 12;

/// Plan::stair. Smaller GEMMs would not fill the device.
inline Index stair_of(const Machine& machine) { return 32 * machine.granule; }

class TriangleBlocks {
 public:
  /// The one that is predicted to be quickest. More strips waste less arithmetic, and fetch X more often.
  TriangleBlocks(const Plan& plan, const Machine& machine);

  /// The windows that cover the triangle in these rows.
  [[nodiscard]] std::vector<Share> windows(const Runs& rows) const;

  /// Predicted, for all of C.
  [[nodiscard]] double seconds() const { return seconds_; }

 private:
  TriangleBlocks(const Plan& plan, const Machine& machine, Index strips, bool of_rows);

  Index side_;
  bool of_rows_;
  Index strip_lines_;
  double seconds_;
};

/// Predicted seconds for a candidate's strips if its product is a Gram product, and otherwise for all of
/// it.
inline double seconds_of(const Candidate& candidate, bool gram, const Machine& machine) {
  return gram ? TriangleBlocks(candidate.plan, machine).seconds() : candidate.cost.total;
}

/// Scores a candidate by its strips, in place of the whole product.
void score_as_gram(Candidate& candidate, const Machine& machine);

/// Whether each worker's share of B is its share of A, transposed, so that one array serves as both.
inline bool b_is_a_view(const Grid& grid) { return grid.along_m.size == 1 && grid.along_n.size == 1; }

/// Where `plan` would read X from its file for each strip: a plan for a stretch of k that is on the devices,
/// and for the same C. Adding up such products reads X once. None if that does not fit, or would move C.
std::optional<Plan> out_of_core_plan(const Plan& plan, const Choices& choices, const Machine& machine);

}  // namespace gridgemm::detail
