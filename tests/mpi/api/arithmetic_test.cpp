// Matrix arithmetic in the public C++ API. tests/python/distributed has the cases of rounding and range.

#include "tests/mpi/api/fixture.hpp"
#include "tests/mpi/label.hpp"

namespace gridgemm {
namespace {

const GpuLabel arithmetic_label{"ArithmeticTest"};

class ArithmeticTest : public LibraryTest {};
INSTANTIATE_TEST_SUITE_P(Ranks, ArithmeticTest, testing::Bool());

TEST_P(ArithmeticTest, CombinesViewsInAnyLayoutsAndMemories) {
  for (int trial = 0; trial < 8; ++trial) {
    SCOPED_TRACE(trial);
    type = random.type();
    const Index m = random.between(2, 20);
    const Index n = random.between(1, 20);
    const Dense a = integers(m, n);
    const Dense b = integers(m, n);
    const Dense wanted(m, n, [&](Index i, Index j) { return 3.0 * a(i, j) - b(i, j) / 2.0; });
    const Matrix x = any_view(a);
    const Matrix y = any_view(b);
    ASSERT_EQ(values_of(3 * x + -y / 2), wanted);
    ASSERT_EQ(values_of(multiply(x.copy(), Matrix::eye(context, n, type, any_layout()))), a);

    x *= 6;
    x -= y.astype(detail::make_type(detail::is_complex(type), true));
    x /= 2;
    ASSERT_EQ(values_of(x), wanted);
    x.sub(1, 0, m - 1, n).assign(x.sub(0, 0, m - 1, n));
    x.sub(0, 0, 1, n).fill(7);
    ASSERT_EQ(values_of(x),
              Dense(m, n, [&](Index i, Index j) { return i == 0 ? Scalar(7) : wanted(i - 1, j); }));
  }
}

TEST_P(ArithmeticTest, ReducesViewsInAnyLayoutsAndMemories) {
  for (int trial = 0; trial < 8; ++trial) {
    SCOPED_TRACE(trial);
    type = random.type();
    const Dense a = integers(random.extent(25), random.extent(25));
    std::vector<Scalar> diagonal;
    std::vector<Scalar> row_sums(a.rows);
    std::vector<Scalar> column_sums(a.cols);
    Scalar trace = 0;
    Scalar sum = 0;
    double squares = 0;
    for (Index i = 0; i < a.rows; ++i) {
      for (Index j = 0; j < a.cols; ++j) {
        if (i == j) trace += diagonal.emplace_back(a(i, j));
        row_sums[i] += a(i, j);
        column_sums[j] += a(i, j);
        sum += a(i, j);
        squares += (a(i, j) * std::conj(a(i, j))).real();
      }
    }
    const Matrix x = any_view(a);
    EXPECT_EQ(x.diagonal(), diagonal);
    EXPECT_EQ(x.trace(), trace);
    EXPECT_EQ(x.sum(), sum);
    EXPECT_EQ(x.row_sums(), row_sums);
    EXPECT_EQ(x.column_sums(), column_sums);
    EXPECT_EQ(x.norm(), std::sqrt(squares));
  }
  const Matrix x = any_view({{1, -2}, {3, 4}});
  EXPECT_EQ(x.norm(Norm::one), 6);
  EXPECT_EQ(x.norm(Norm::infinity), 7);
}

TEST_P(ArithmeticTest, RandomMatricesDoNotDependOnTheLayout) {
  const Dense wanted = values_of(Matrix::random(context, 21, 17, type, 5));
  EXPECT_EQ(values_of(Matrix::random(context, 21, 17, type, 5, any_layout())), wanted);
  EXPECT_NE(values_of(Matrix::random(context, 21, 17, type, 6)), wanted);
}

}  // namespace
}  // namespace gridgemm
