#include <gtest/gtest.h>

#include "core/error.hpp"
#include "routines/gemm/planner/planner.hpp"
#include "runtime/generate.hpp"
#include "tests/mpi/label.hpp"
#include "tests/mpi/support.hpp"
#include "tests/random.hpp"

namespace gridgemm::detail {
namespace {

const GpuLabel product_label{"ProductTest", "RandomTest"};

using namespace std::complex_literals;

/// Small integers, whose products are exact in any order.
Dense integers(Random& random, Index rows, Index cols, Type type) {
  return {rows, cols, [&](Index, Index) {
            return rounded({double(random.between(-4, 4)), double(random.between(-4, 4))}, type);
          }};
}

void expect_exact(Random& random, const Plan& plan) {
  const auto [m, n, k] = plan.shape;
  const Scalar alpha = rounded(random.pick<Scalar>({1, 1, -2.0 + 1i, 3, 0}), plan.type);
  const Scalar beta = rounded(random.pick<Scalar>({0, 0, 1, 2.0 - 3i}), plan.type);
  const Dense a = alpha == 0.0 ? filled(m, k, nan) : integers(random, m, k, plan.type);
  const Dense b = integers(random, k, n, plan.type);
  const Dense c = beta == 0.0 ? filled(m, n, nan) : integers(random, m, n, plan.type);
  Index received = 0;
  ASSERT_EQ(multiply(plan, alpha, a, b, beta, c, &received), reference(alpha, a, b, beta, c));
  if (alpha != 0.0) {
    ASSERT_EQ(received, most_bytes_received(plan));
  }
}

TEST(ProductTest, AnyPlanIsExactOnIntegersAndMovesThePlannedBytes) {
  Random random(20);
  for (int trial = 0; trial < 150; ++trial) {
    SCOPED_TRACE(trial);
    const int workers = test_team().size() - (trial % 8 == 0 && test_team().size() > 1 ? 1 : 0);
    test_team().release();
    expect_exact(random,
                 random.plan(workers,
                             std::array<Shape, 5>{
                                 {{90, 90, 70}, {90, 90, 70}, {70, 70, 300}, {2400, 9, 20}, {9, 2400, 20}}}
                                 .at(trial % 5),
                             {Residence::host, Residence::file}));
  }
}

TEST(ProductTest, AWindowChangesOnlyItsPartOfCAndNeedsNoMoreScratch) {
  Random random(27);
  for (int trial = 0; trial < 40; ++trial) {
    SCOPED_TRACE(trial);
    test_team().release();
    Plan plan = random.plan(test_team().size(), {60, 60, 40}, {Residence::host});
    if (trial % 2 == 0) plan.arithmetic = {Method::residues, usual_moduli(plan.type)};
    const auto [m, n, k] = plan.shape;
    const Index scratch = Geometry(plan).scratch_bytes();
    const auto some = [&](Index extent) {
      const Index start = random.between(0, extent);
      return Runs::range(start, random.between(0, extent - start));
    };
    const Share window = plan.window.emplace(Share{some(m), some(n)});
    EXPECT_LE(Geometry(plan).scratch_bytes(), scratch);
    const Dense a = integers(random, m, k, plan.type);
    const Dense b = integers(random, k, n, plan.type);
    Dense c = integers(random, m, n, plan.type);
    const Dense all = reference(2, a, b, 3, c);
    const Dense result = multiply(plan, 2, a, b, 3, c);
    for (Index i = 0; i < window.rows.count; ++i) {
      for (Index j = 0; j < window.cols.count; ++j)
        c(window.rows[i], window.cols[j]) = all(window.rows[i], window.cols[j]);
    }
    ASSERT_EQ(result, c);
  }
}

TEST(ProductTest, ATriangularAIsExactUnderAnyPlan) {
  Random random(28);
  for (int trial = 0; trial < 60; ++trial) {
    SCOPED_TRACE(trial);
    test_team().release();
    Plan plan = random.plan(test_team().size(), {300, 20, 300}, {Residence::host, Residence::file});
    if (trial % 3 == 0) plan.arithmetic = {Method::residues, 4};
    const Mask mask{random.pick({Triangle::upper, Triangle::lower})};
    plan.triangle = {mask, random.pick<Index>({16, 48})};
    plan.a.borrowed = random.coin();
    const auto [m, n, k] = plan.shape;
    const Dense a = integers(random, m, k, plan.type);
    const auto with_outside = [&](Scalar value) {
      return Dense(a.rows, a.cols, [&](Index i, Index j) { return mask.depth(i, j) < 0 ? value : a(i, j); });
    };
    const Dense b = integers(random, k, n, plan.type);
    const Scalar beta = random.pick({0, 3});
    const Dense c = beta == 0.0 ? filled(m, n, nan) : integers(random, m, n, plan.type);
    ASSERT_EQ(multiply(plan, 2, with_outside(plan.a.borrowed ? nan : 0), b, beta, c),
              reference(2, with_outside(0), b, beta, c));
  }
}

TEST(ProductTest, PlannedMemoryIsThePeakUnderAnyCap) {
  Random random(21);
  Team& team = test_team();
  for (int trial = 0; trial < 12; ++trial) {
    SCOPED_TRACE(trial);
    Machine machine = test_context().machine();
    machine.memory = random.pick<Index>({300, 600, 10000}) * KiB;
    machine.host_memory = random.pick<Index>({64, 600, 10000}) * KiB;
    Problem problem{{random.between(1, 300), random.between(1, 300), random.between(1, 200)}, random.type()};
    problem.from_files = true;
    for (Operand* operand : {&problem.a, &problem.b, &problem.c}) operand->order = random.order();
    Choices choices;
    if (random.coin()) choices.grid = Plan{.grid = random.grid(team.size())}.grid_shape();
    const Plan plan = choose_plan(problem, team.size(), choices, machine);

    team.release();
    for (Worker& worker : team.workers()) worker.budget().reset_peak();
    expect_exact(random, plan);
    Index peak = 0;
    for (const Worker& worker : team.workers()) peak = std::max(peak, worker.budget().peak());
    ASSERT_EQ(team.comm().max(peak), footprint(plan).device);
    ASSERT_LE(footprint(plan).device, machine.memory);
    ASSERT_LE(footprint(plan).host, machine.host_memory);
  }
}

TEST(ProductTest, RealValuesAreWithinTheClassicalBound) {
  Random random(22);
  for (const Type type : {Type::f32, Type::f64, Type::c64, Type::c128}) {
    const auto uniform = [&](Index, Index) { return rounded({random.uniform(), random.uniform()}, type); };
    const Dense a(70, 300, uniform);
    const Dense b(300, 50, uniform);
    const Dense c(70, 50, uniform);
    const Dense result = multiply(plan_on_all_workers({70, 50, 300}, type), 0.75, a, b, -1.5, c);
    const Dense expected = reference(0.75, a, b, -1.5, c);
    for (std::size_t i = 0; i < result.values.size(); ++i) {
      ASSERT_LE(std::abs(result.values[i] - expected.values[i]), 1000 * unit_roundoff(type));
    }
  }
}

// Large enough for the kernels that only large products get. The values repeat, so a small product is the
// reference.
TEST(ProductTest, ALargeBlockIsExact) {
  if (test_context().description().backend != "cuda") GTEST_SKIP() << "only a GPU has such kernels";
  Random random(24);
  const Dense a = integers(random, 7, 513, Type::f64);
  const Dense b = integers(random, 513, 5, Type::f64);
  const Dense c = reference(-2, a, b, 3, filled(7, 5, 1));
  Plan plan = choose_plan({{3713, 3715, 513}}, 1, {}, test_context().machine());
  plan.block_rows = plan.block_cols = plan.panel = 4096;
  EXPECT_EQ(multiply(plan, -2, {3713, 513, [&](Index i, Index l) { return a(i % 7, l); }},
                     {513, 3715, [&](Index l, Index j) { return b(l, j % 5); }}, 3, filled(3713, 3715, 1)),
            Dense(3713, 3715, [&](Index i, Index j) { return c(i % 7, j % 5); }));
}

TEST(ProductTest, BetaZeroOverwritesNan) {
  const Plan plan = plan_on_all_workers({2, 2, 2}, Type::f64);
  EXPECT_EQ(multiply(plan, 1, {{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}, 0, filled(2, 2, nan)),
            (Dense{{19, 22}, {43, 50}}));
}

TEST(ProductTest, EmptyKOnlyScalesC) {
  const Plan plan = plan_on_all_workers({1, 2, 0}, Type::f64);
  EXPECT_EQ(multiply(plan, 1, filled(1, 0, 0), filled(0, 2, 0), 3, {{1, 2}}), (Dense{{3, 6}}));
}

TEST(ProductTest, AFailedAllocationIsAgreedAndLeavesTheTeamUsable) {
  Team& team = test_team();
  const Operand huge{Distribution::row_by_row(Axis::cyclic(1 << 24, 1, 1), Axis::cyclic(1 << 24, 1, 1))};
  try {
    Matrix::allocate(team, huge, Type::f64);
    FAIL() << "2 PiB were allocated";
  } catch (const Error& error) {
    EXPECT_TRUE(error.on_all_ranks());
  }
  EXPECT_EQ(multiply(plan_on_all_workers({1, 1, 1}, Type::f32), 1, {{2}}, {{3}}, 0, {{0}}), (Dense{{6}}));
}

TEST(RandomTest, ValuesDependOnlyOnSeedAndPosition) {
  Random random(23);
  Team& team = test_team();
  team.reserve(smallest_chunk);
  const auto generated = [&](Type type, std::uint64_t seed) {
    Plan plan{{40, 30, 1}};
    plan.distribute(random.grid(team.size()), {random.between(1, 9), random.between(1, 9), 1});
    plan.c.order = random.order();
    plan.c.residence = random.pick({Residence::device, Residence::host});
    const Matrix matrix = Matrix::allocate(team, plan.c, type);
    fill_random(team, matrix, {seed});
    return gather(matrix);
  };
  for (const Type type : {Type::f32, Type::f64, Type::c64, Type::c128}) {
    const Dense first = generated(type, 7);
    EXPECT_EQ(generated(type, 7), first);
    EXPECT_NE(generated(type, 8), first);
  }
  // Philox4x32-10 turns a zero counter and key into 6627e8d5 e169c58d bc57ac4c 9b00dbd8.
  EXPECT_EQ(generated(Type::f64, 0)(0, 0), double(0x6627e8d5e169c58d >> 10) * 0x1p-53);
}

}  // namespace
}  // namespace gridgemm::detail
