#include "check/product_check.hpp"
#include "tests/mpi/label.hpp"

#include <gtest/gtest.h>

#include "check/fingerprint.hpp"
#include "tests/mpi/normwise.hpp"
#include "tests/mpi/support.hpp"
#include "tests/random.hpp"

namespace gridgemm::detail {
namespace {

const GpuLabel check_label{"CheckTest"};

/// Checks results against A, B and C, each time in other layouts. Small chunks make it work in several
/// blocks.
class CheckTest : public testing::Test {
 protected:
  void start(Type new_type, const Shape& shape) {
    type = new_type;
    const auto uniform = [&](Index, Index) { return rounded({random.uniform(), random.uniform()}, type); };
    a = {shape.m, shape.k, uniform};
    b = {shape.k, shape.n, uniform};
    c = {shape.m, shape.n, uniform};
  }

  Dense product() {
    return multiply(plan_on_all_workers({a.rows, b.cols, a.cols}, type), alpha, a, b, beta, c);
  }

  Verdict check(const Dense& result, Index chunk = smallest_chunk) {
    Team& team = test_team();
    team.release();
    team.reserve(chunk);
    return check_product(team, {alpha, anywhere(a), anywhere(b), beta, anywhere(c), anywhere(result)}, slack);
  }

  Matrix anywhere(const Dense& values) {
    Plan plan{{values.rows, values.cols, 1}};
    plan.distribute(random.grid(test_team().size()), {random.between(1, 40), random.between(1, 40), 1});
    const Residence residence =
        random.pick({Residence::device, Residence::device, Residence::host, Residence::file});
    return scatter(values, {plan.c.layout, residence, random.order(), is_complex(type) && random.coin()},
                   type);
  }

  /// The engine's result passes, and fails once an entry is changed.
  void expect_catches(Index i, Index j, const std::function<Scalar(Scalar)>& spoil,
                      Index chunk = smallest_chunk) {
    Dense result = product();
    const Verdict good = check(result, chunk);
    EXPECT_TRUE(good.ok) << good.fault;
    EXPECT_LE(good.residual, good.tolerance);
    result(i, j) = spoil(result(i, j));
    const Verdict bad = check(result, chunk);
    EXPECT_FALSE(bad.ok);
    EXPECT_GT(bad.residual, bad.tolerance);
    EXPECT_TRUE(bad.fault.starts_with("entry (" + std::to_string(i) + ", " + std::to_string(j) + ")"))
        << bad.fault;
  }

  static Scalar zero(Scalar /*entry*/) { return 0; }
  static Scalar not_a_number(Scalar /*entry*/) { return nan; }

  Random random{30};
  Type type = Type::f64;
  Scalar alpha = 1;
  Scalar beta = 0;
  Slack slack;
  Dense a{{0}};
  Dense b{{0}};
  Dense c{{0}};
};

TEST_F(CheckTest, FindsOneSlightlyWrongEntry) {
  for (const Type each : {Type::f32, Type::f64, Type::c64, Type::c128}) {
    start(each, {70, 80, 90});
    alpha = rounded({-1.5, 0.5}, type);
    beta = is_complex(type) == is_double(type) ? 0 : rounded({0.5, 2}, type);
    expect_catches(random.between(0, 69), random.between(0, 79),
                   [&](Scalar entry) { return entry + 1e5 * unit_roundoff(type); });
  }
}

/// These take each way in which a GPU shares out a matrix times a vector.
TEST_F(CheckTest, TakesAnyShape) {
  const std::vector<Shape> shapes{{1, 1, 1},    {5, 3, 0},     {1, 70, 33},    {70, 1, 900},
                                  {130, 9, 17}, {9, 2500, 17}, {2100, 150, 9}, {9, 14, 9000}};
  for (const Shape& shape : shapes) {
    SCOPED_TRACE(testing::Message() << shape.m << "x" << shape.n << "x" << shape.k);
    start(random.type(), shape);
    beta = random.coin() ? 0 : 0.5;
    expect_catches(
        random.between(0, shape.m - 1), random.between(0, shape.n - 1),
        [&](Scalar entry) {
          return entry + unit_roundoff(type) * (1e4 + 16 * double(shape.k)) * double(shape.k + 1);
        },
        MiB);
  }
}

TEST_F(CheckTest, AColumnThatIsUnlikeItsSampleHidesNoOther) {
  for (const double sampled : {0.0, 1e-30}) {
    start(Type::f64, {4, 6, 6000});
    for (Index l = 0; l < 5000; ++l) b(l, 2) *= sampled;
    for (Index l = 0; l < 6000; ++l) b(l, sampled == 0 ? 2 : 3) *= 1e-20;
    expect_catches(1, sampled == 0 ? 2 : 3, zero, MiB);
  }
}

TEST_F(CheckTest, FindsAWrongEntryDespiteALongKInSinglePrecision) {
  start(Type::f32, {3, 4, 100000});
  expect_catches(
      1, 2, [](Scalar entry) { return entry + 20.0; }, MiB);
}

TEST_F(CheckTest, ErrorsThatANormwiseSlackAllowsHideNoOther) {
  start(Type::f64, {30, 30, 40});
  // These rows have large norms from an element that meets only zeros, so they may err by far more than
  // |A||B|.
  for (Index i = 0; i < 10; ++i) a(i, 0) = 1e8;
  for (Index j = 0; j < 30; ++j) b(0, j) = 0;
  slack = {.normwise = 1e-9};
  const Dense allowed = normwise_errors(slack.normwise, a, b);
  Dense result = product();
  for (std::size_t i = 0; i < result.values.size(); ++i)
    result.values[i] += random.uniform() * allowed.values[i];
  const Verdict good = check(result);
  EXPECT_TRUE(good.ok) << good.fault;
  EXPECT_GT(good.residual, good.tolerance / 100);
  EXPECT_LE(good.residual, good.tolerance);
  result(20, 7) += 200.0 * allowed(20, 7);
  const Verdict bad = check(result);
  EXPECT_TRUE(bad.fault.starts_with("entry (20, 7)")) << bad.fault;
  EXPECT_GT(bad.residual, bad.tolerance);
}

TEST_F(CheckTest, IsNotFooledByScale) {
  for (const double scale : {1e150, 1e-150}) {
    start(Type::f64, {20, 20, 20});
    for (Scalar& entry : a.values) entry *= scale;
    for (Index l = 0; l < 20; ++l) {
      a(3, l) *= 1e-30;
      for (Index j = 0; j < 20; ++j) b(l, j) *= j == 5 ? 1e-30 : 1e100;
    }
    expect_catches(3, 5, zero);
  }
}

TEST_F(CheckTest, PassesResultsThatCancel) {
  // Rounding errors add up steadily here, rather than at random.
  constexpr Index k = 40000;
  type = Type::f32;
  a = {2, k, [](Index, Index l) { return l < k / 2 ? 0.1F : -0.1F; }};
  b = {k, 2, [](Index, Index) { return 1.3F; }};
  c = {{0, 0}, {0, 0}};
  float sum = 0;
  for (Index l = 0; l < k; ++l) sum += float(a(0, l).real()) * 1.3F;
  EXPECT_TRUE(check({{sum, sum}, {sum, sum}}, MiB).ok);
  expect_catches(
      0, 1, [](Scalar) { return 100; }, MiB);
}

TEST_F(CheckTest, FailsANanThatTheInputsDoNotExplain) {
  start(Type::f64, {30, 30, 30});
  expect_catches(7, 9, not_a_number);
  a(2, 3) = nan;
  b(4, 5) = inf;
  expect_catches(7, 9, not_a_number);
  expect_catches(7, 9, zero);
  expect_catches(2, 9, zero);  // a NaN that went missing
  beta = 1;
  c(7, 8) = nan;
  expect_catches(7, 9, zero);
}

TEST_F(CheckTest, SkipsNanInTheOldCEntryByEntry) {
  start(Type::f64, {40, 30, 20});
  beta = 1;
  for (Index i = 0; i < 40; ++i) c(i, 4) = nan;
  expect_catches(35, 7, zero);
  EXPECT_EQ(check(product()).unchecked_rows, 0);
  for (Index i = 0; i < 20; ++i) c(i, 10 + i) = inf;
  expect_catches(35, 7, zero);
  expect_catches(15, 12, zero);  // its row and its column each hold NaN elsewhere
  EXPECT_TRUE(check(product()).verified());
}

TEST_F(CheckTest, ARowThatUnderflowsHidesNoOther) {
  start(Type::f32, {30, 30, 30});
  for (Index l = 0; l < 30; ++l) a(3, l) = rounded(a(3, l) * 1e-44, type);
  expect_catches(20, 7, [](Scalar entry) { return entry + 0.01; });
}

TEST_F(CheckTest, PassesOverflowAndUnderflow) {
  for (const double scale : {0x1p100, 0x1p-70}) {
    start(Type::f32, {10, 10, 10});
    for (Index l = 0; l < 10; ++l) {
      a(1, l) *= scale;
      b(l, 2) *= scale;
    }
    expect_catches(4, 4, not_a_number);
  }
}

TEST_F(CheckTest, AFingerprintDependsOnValuesAndPositionsAlone) {
  test_team().release();
  test_team().reserve(smallest_chunk);
  // Checkpoints hold these.
  for (const auto& [each, known] :
       {std::pair{Type::f32, "ea4681d32a0853f4"}, {Type::c128, "31058eaf0ef8fb0a"}}) {
    type = each;
    a = {70, 80, [&](Index i, Index j) { return rounded({double(i - j), double(i * j)}, type); }};
    for (int trial = 0; trial < 6; ++trial) EXPECT_EQ(fingerprint(test_team(), anywhere(a)), known);
    std::swap(a(3, 5), a(5, 3));
    EXPECT_NE(fingerprint(test_team(), anywhere(a)), known);
  }
  EXPECT_EQ(fingerprint("gridgemm"), "f828d97185a6a4a0");
}

TEST_F(CheckTest, IgnoresOperandsThatAreNotRead) {
  start(Type::f64, {9, 9, 9});
  alpha = 0;
  beta = 2;
  a(1, 1) = nan;
  expect_catches(1, 1, zero);
}

}  // namespace
}  // namespace gridgemm::detail
