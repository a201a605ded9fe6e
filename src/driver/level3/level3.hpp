#pragma once

#include "core/level3.hpp"
#include "driver/context.hpp"
#include "runtime/matrix.hpp"

namespace gridgemm::detail {

/// A call of a level 3 routine other than GEMM; gridgemm.hpp says what each computes. Transposes are in the
/// views, and `triangle` is a view's. What a routine has no use for is ignored.
struct StructuredProduct {
  Level3 routine = Level3::syrk;
  Side side = Side::left;
  Triangle triangle = Triangle::upper;
  Diagonal diagonal = Diagonal::non_unit;
  Scalar alpha = 1;
  Matrix a;
  Matrix b;
  Scalar beta = 0;
  Matrix c;  ///< the result, which for TRMM and TRSM is their B

  /// Of the GEMM that would give the same result, or for SYR2K and HER2K half of its terms.
  [[nodiscard]] Shape shape() const { return {c.rows(), c.cols(), a.cols()}; }

  /// What makes one triangle of a symmetric or Hermitian matrix of the other.
  [[nodiscard]] Op mirror() const { return is_hermitian(routine) ? Op::c : Op::t; }

  /// Such a matrix, as the routine reads or writes it.
  [[nodiscard]] Matrix stored_half(const Matrix& square) const {
    return square.masked(triangle, is_hermitian(routine) ? OnDiagonal::real : OnDiagonal::stored);
  }
};

/// Runs it after all earlier work, on valid operands. Bad input leaves the result as it was, and a failed
/// check is thrown. Collective.
Outcome run_level3(Context& context, StructuredProduct call, const Choices& choices, bool check);

}  // namespace gridgemm::detail
