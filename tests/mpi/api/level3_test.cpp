// The rest of level 3 in the public C++ API, on integers, so that results compare exactly.
// tests/python/distributed has the cases of rounding and range.

#include "core/level3.hpp"
#include "tests/mpi/api/fixture.hpp"
#include "tests/mpi/label.hpp"

namespace gridgemm {
namespace {

using detail::Level3;

const GpuLabel level3_label{"Level3Test"};

class Level3Test : public LibraryTest {
 protected:
  static constexpr double untouched = 777;

  [[nodiscard]] bool outside(Index i, Index j) const { return triangle == Triangle::upper ? i > j : i < j; }

  [[nodiscard]] Dense mirrored(const Dense& x) const {
    return {x.cols, x.rows, [&](Index i, Index j) { return hermitian ? std::conj(x(j, i)) : x(j, i); }};
  }

  /// What the routine reads of the square, and `otherwise(i, j)` in the other triangle.
  [[nodiscard]] Dense half_of(const Dense& x, const std::function<Scalar(Index, Index)>& otherwise) const {
    return {x.rows, x.cols, [&](Index i, Index j) {
              return outside(i, j) ? otherwise(i, j) : i == j && hermitian ? x(i, j).real() : x(i, j);
            }};
  }

  [[nodiscard]] Dense with_outside(const Dense& x, Scalar value) const {
    return {x.rows, x.cols, [&](Index i, Index j) { return outside(i, j) ? value : x(i, j); }};
  }

  /// It is not conjugated, as a result cannot be.
  Matrix any_result(const Dense& values) {
    Matrix matrix = any_view(values);
    return matrix.parts().front().conjugated ? any_result(values) : matrix;
  }

  [[nodiscard]] Dense sided(Scalar factor, const Dense& a, const Dense& b, Scalar old_factor,
                            const Dense& c) const {
    return side == Side::left ? reference(factor, a, b, old_factor, c)
                              : reference(factor, b, a, old_factor, c);
  }

  Outcome try_rank_update(bool twice, Index n, Index k) {
    if (hermitian) beta = beta.real();
    if (hermitian && !twice) alpha = alpha.real();
    const Dense a = integers(n, k);
    const Dense b = twice ? integers(n, k) : a;
    const Dense c = with_outside(beta == 0.0 ? detail::filled(n, n, detail::nan) : integers(n, n), untouched);
    const Matrix result = any_result(c);
    const Matrix x = any_view(a);
    const Outcome outcome = !twice ? hermitian ? herk(triangle, alpha.real(), x, beta.real(), result, options)
                                               : syrk(triangle, alpha, x, beta, result, options)
                            : hermitian ? her2k(triangle, alpha, x, any_view(b), beta.real(), result, options)
                                        : syr2k(triangle, alpha, x, any_view(b), beta, result, options);
    Dense wanted = reference(alpha, a, mirrored(b), beta, half_of(c, [](Index, Index) { return 0; }));
    if (twice) wanted = reference(hermitian ? std::conj(alpha) : alpha, b, mirrored(a), 1, wanted);
    const bool does_nothing = (alpha == 0.0 || k == 0) && beta == 1.0;
    EXPECT_EQ(values_of(result), does_nothing ? c : with_outside(wanted, untouched));
    return outcome;
  }

  Outcome try_symm(Index m, Index n) {
    const Index k = side == Side::left ? m : n;
    const Dense a = with_outside(integers(k, k), detail::nan);
    const Dense b = integers(m, n);
    const Dense c = beta == 0.0 ? detail::filled(m, n, detail::nan) : integers(m, n);
    const Matrix result = any_result(c);
    const Matrix x = any_view(a);
    const Outcome outcome =
        (hermitian ? hemm : symm)(side, triangle, alpha, x, any_view(b), beta, result, options);
    const Dense other = mirrored(a);
    EXPECT_EQ(values_of(result), sided(alpha, half_of(a, other), b, beta, c));
    return outcome;
  }

  Outcome try_triangular(bool solves, Index m, Index n) {
    const Index k = side == Side::left ? m : n;
    const Diagonal diagonal = random.pick({Diagonal::non_unit, Diagonal::unit});
    Dense t = with_outside(integers(k, k), 0);
    Dense stored = with_outside(t, detail::nan);
    for (Index i = 0; i < k; ++i) {
      const Scalar pivot = detail::rounded(random.pick<Scalar>({1, -2, {1, 1}, {-4, 4}}), type);
      t(i, i) = diagonal == Diagonal::unit ? 1 : pivot;
      stored(i, i) = diagonal == Diagonal::unit ? detail::nan : pivot;
    }
    const Dense x = integers(m, n);
    const Dense product = sided(1, t, x, 0, x);
    const Matrix result = any_result(solves ? product : x);
    const Outcome outcome =
        (solves ? trsm : trmm)(side, triangle, diagonal, alpha, any_view(stored), result, options);
    EXPECT_EQ(values_of(result),
              Dense(m, n, [&](Index i, Index j) { return alpha * (solves ? x : product)(i, j); }));
    return outcome;
  }

  /// Takes the routines in turn.
  void try_all(int trials, Index least, Index most) {
    for (int trial = 0; trial < trials && !HasFailure(); ++trial) {
      const auto routine = Level3(1 + trial % 8);
      type = random.type();
      hermitian = is_hermitian(routine);
      side = random.pick({Side::left, Side::right});
      triangle = random.pick({Triangle::upper, Triangle::lower});
      alpha = detail::rounded(random.pick<Scalar>({1, 1, {-2, 1}, {-2, 1}, 3, 0}), type);
      beta = detail::rounded(random.pick<Scalar>({0, 1, {2, -3}}), type);
      const Index m = least + random.extent(most - least);
      const Index n = least + random.extent(most - least);
      SCOPED_TRACE(testing::Message() << trial << ": " << detail::name(routine) << " " << m << " " << n);
      const Outcome outcome = is_rank_update(routine)  ? try_rank_update(is_rank_2k(routine), m, n)
                              : is_triangular(routine) ? try_triangular(routine == Level3::trsm, m, n)
                                                       : try_symm(m, n);
      EXPECT_TRUE(outcome.verdict && outcome.verdict->verified());
      kept.clear();
      memory.clear();
    }
  }

  GemmOptions options;
  bool hermitian = false;
  Side side = Side::left;
  Triangle triangle = Triangle::upper;
  Scalar alpha;
  Scalar beta;
};
INSTANTIATE_TEST_SUITE_P(Ranks, Level3Test, testing::Values(false));

TEST_P(Level3Test, AnyFormInAnyLayoutAndMemory) { try_all(80, 0, 80); }

TEST_P(Level3Test, SeveralPanelsAndStrips) { try_all(8, 260, 290); }

TEST_P(Level3Test, ReproducibleMath) {
  options.math = Math::reproducible;
  try_all(16, 20, 75);
}

TEST_P(Level3Test, RefusesOperandsThatDoNotFit) {
  const Matrix square = owned(integers(6, 6));
  const Matrix wide = owned(integers(6, 9));
  const Dense before = values_of(wide);
  const auto solve = [&](Side on, const Matrix& a, const Matrix& b) {
    return refusal([&] { trsm(on, triangle, Diagonal::unit, 1, a, b); });
  };
  EXPECT_THAT(solve(Side::right, square, wide), HasSubstr("a is 6x6, and should be 9x9"));
  EXPECT_THAT(solve(Side::left, wide.sub(0, 0, 6, 6), wide), HasSubstr("overlaps a"));
  EXPECT_THAT(solve(Side::left, square.astype(Type::f32), wide), HasSubstr("one type"));
  EXPECT_THAT(refusal([&] { syrk(triangle, 1, square, 0, wide); }), HasSubstr("c is 6x9, and should be 6x6"));
  EXPECT_THAT(refusal([&] { syr2k(triangle, 1, wide, square.copy(), 0, square); }),
              HasSubstr("b is 6x6, and should be 6x9"));
  EXPECT_THAT(refusal([&] {
                symm(side, triangle, {1, 1}, square, wide.copy(), 0, wide);
              }),
              HasSubstr("complex"));
  EXPECT_EQ(values_of(wide), before);
}

}  // namespace
}  // namespace gridgemm
