#include "verify/screen.hpp"

#include <gtest/gtest.h>

#include "tests/mpi/normwise.hpp"
#include "tests/mpi/support.hpp"
#include "tests/random.hpp"

namespace gridgemm::detail {
namespace {

/// Screens on the first worker alone. The full check hides a screen that clears nothing, so this goes around
/// it.
class EngineScreen : public testing::Test {
 protected:
  void start(const Shape& shape, bool positive) {
    type = random.type();
    const auto draw = [&](Index, Index) {
      return rounded(Scalar(random.uniform(), random.uniform()) + (positive ? 1.0 : 0.0), type);
    };
    a = {shape.m, shape.k, draw};
    b = {shape.k, shape.n, draw};
    old = {shape.m, shape.n, draw};
    alpha = draw(0, 0);
    beta = random.coin() ? 0 : draw(0, 0);
    c = multiply(plan_on_all_workers(shape, type), alpha, a, b, beta, old);
  }

  bool clears(const Slack& slack = {}) {
    Team& team = test_team();
    team.reserve(MiB);
    std::vector<Matrix> matrices;
    for (const Dense* values : {&a, &b, &old, &c}) {
      const auto layout =
          Distribution::row_by_row(Axis::cyclic(values->rows, 1, 1), Axis::cyclic(values->cols, 1, 1));
      matrices.push_back(scatter(
          *values, {layout, Residence::device, random.order(), is_complex(type) && random.coin()}, type));
    }
    Worker& worker = team.workers().front();
    auto* residual = reinterpret_cast<double*>(team.take_slot(worker).data);
    *residual = 0;
    team.run([&] {
      if (worker.number() != 0) return;
      start_screen(worker.device(), alpha, matrices[0].first_share(), matrices[1].first_share(), beta,
                   matrices[2].first_share(), matrices[3].first_share(), worker.stage(Queue::load), residual,
                   slack);
    });
    const auto verdict = screened(team.comm().max(*residual), type, a.cols, slack);
    EXPECT_TRUE(!verdict || verdict->residual <= verdict->tolerance);
    return verdict.has_value();
  }

  Random random{50};
  Type type = Type::f64;
  Scalar alpha;
  Scalar beta;
  Dense a{{0}};
  Dense b{{0}};
  Dense old{{0}};
  Dense c{{0}};
};

TEST_F(EngineScreen, ClearsRightResultsAndNoWrongOne) {
  // On a GPU the last ones take a launch for each pass.
  const std::vector<Shape> shapes{{1, 1, 1},    {5, 3, 0},    {1, 70, 33},    {70, 1, 900}, {33, 47, 59},
                                  {130, 9, 17}, {9, 300, 17}, {2100, 150, 9}, {9, 40, 4000}};
  for (const Shape& shape : shapes) {
    for (const bool positive : {false, true}) {
      SCOPED_TRACE(testing::Message() << shape.m << "x" << shape.n << "x" << shape.k << " " << positive);
      start(shape, positive);
      EXPECT_TRUE(clears());
      Scalar& entry = c(random.between(0, shape.m - 1), random.between(0, shape.n - 1));
      entry += 1e4 * unit_roundoff(type) * double(shape.k + 1);
      EXPECT_FALSE(clears());
    }
  }
}

TEST_F(EngineScreen, FollowsANormwiseSlack) {
  for (const Shape& shape : {Shape{1, 1, 1}, {33, 47, 59}, {300, 9, 17}, {9, 300, 17}, {9, 40, 4000}}) {
    SCOPED_TRACE(testing::Message() << shape.m << "x" << shape.n << "x" << shape.k);
    start(shape, false);
    const double tolerance = is_double(type) ? 1e-9 : 1e-3;
    const Dense allowed = normwise_errors(tolerance * std::abs(alpha), a, b);
    for (std::size_t i = 0; i < c.values.size(); ++i) c.values[i] += random.uniform() * allowed.values[i];
    EXPECT_TRUE(clears({.normwise = tolerance}));
    const auto at = random.between(0, shape.m * shape.n - 1);
    c.values[at] += 200.0 * allowed.values[at];
    EXPECT_FALSE(clears({.normwise = tolerance}));
  }
}

TEST_F(EngineScreen, LeavesNanToTheFullCheck) {
  for (Dense* matrix : {&a, &b, &c}) {
    start({20, 30, 40}, false);
    // As zeros, these are right. The sums pass over NaN, so only its count tells.
    for (Index i = 0; i < 20; ++i) a(i, 3) = c(i, 3) = old(i, 3) = 0;
    for (Index l = 0; l < 40; ++l) b(l, 3) = 0;
    c = reference(alpha, a, b, beta, old);
    ASSERT_TRUE(clears());
    (*matrix)(3, 3) = std::numeric_limits<double>::quiet_NaN();
    EXPECT_FALSE(clears());
  }
}

}  // namespace
}  // namespace gridgemm::detail
