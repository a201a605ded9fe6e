#include <gtest/gtest.h>

#include <bit>

#include "core/error.hpp"
#include "routines/gemm/planner/cost.hpp"
#include "tests/mpi/label.hpp"
#include "tests/mpi/support.hpp"
#include "tests/random.hpp"

namespace gridgemm::detail {
namespace {

const GpuLabel residues_label{"ResiduesTest"};

constexpr std::array all_types{Type::f32, Type::f64, Type::c64, Type::c128};

Trial with(Math math) { return {{.math = math}}; }

/// Uniform values with all their bits in use, each times 2 to a power in [-spread, spread].
Dense random_matrix(Random& random, Index rows, Index cols, Type type, int spread = 0) {
  const auto part = [&] { return std::ldexp(random.uniform() / 3, int(random.between(-spread, spread))); };
  return {rows, cols, [&](Index, Index) { return rounded({part(), part()}, type); }};
}

Dense mapped(const Dense& matrix, const std::function<Scalar(Scalar)>& change) {
  return {matrix.rows, matrix.cols, [&](Index i, Index j) { return change(matrix(i, j)); }};
}

std::uint64_t checksum(const Dense& matrix) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const Scalar entry : matrix.values) {
    for (const double part : {entry.real(), entry.imag()})
      hash = std::rotl((hash ^ std::bit_cast<std::uint64_t>(part)) * 0x100000001b3, 23);
  }
  return hash;
}

/// The reference is in long double, and is then rounded to double itself.
void expect_within_the_classical_bound(const Dense& result, const Dense& a, const Dense& b, Type type) {
  const auto size = [](Scalar entry) { return std::abs(entry); };
  const Dense expected = reference(1, a, b, 0, result);
  const Dense sizes = reference(1, mapped(a, size), mapped(b, size), 0, result);
  const double bound =
      unit_roundoff(type) * (is_complex(type) ? 1.42 * double(a.cols + 2) : double(a.cols)) + 0x1p-53;
  for (std::size_t i = 0; i < result.values.size(); ++i) {
    ASSERT_LE(std::abs(result.values[i] - expected.values[i]),
              bound * sizes.values[i].real() + (is_double(type) ? 0x1p-1072 : 0x1p-147))
        << "entry " << i;
  }
}

// Every launch of this program, on any workers and either back end, must give these.
TEST(ResiduesTest, GivesTheSameBitsUnderAnyPlan) {
  constexpr std::array<std::uint64_t, 4> checksums{0x44aa4ca04e7e679, 0x3ed775c617ab01a4, 0x74a3b1479fc5b98f,
                                                   0xc8789fe4ca2aaa3d};
  Random plans(50);
  for (const Type type : all_types) {
    Random random(51);
    const Dense a = random_matrix(random, 150, 290, type, 2);
    const Dense b = random_matrix(random, 290, 131, type, 2);
    const Dense c = random_matrix(random, 150, 131, type);
    for (int trial = 0; trial < 4; ++trial) {
      SCOPED_TRACE(trial);
      auto run = with(Math::reproducible);
      run.alpha = rounded({0.3, -1.1}, type);
      run.beta = rounded({-0.7, 0.2}, type);
      run.choices.grid = Plan{.grid = plans.grid(test_team().size())}.grid_shape();
      if (plans.coin()) run.choices.tile = plans.between(1, 70);
      if (trial >= 2) run.memory = plans.between(2600, 3600) * KiB / (is_complex(type) ? 1 : 2);
      for (Operand& operand : run.stored) operand.order = plans.order();
      run.stored[0].conjugate = is_complex(type) && plans.coin();
      run.stored[1].conjugate = is_complex(type) && plans.coin();
      const Dense result = run(type, a, b, c);
      EXPECT_EQ(checksum(result), checksums.at(std::size_t(type)));
      EXPECT_GT(run.outcome.moduli, 0);
      EXPECT_EQ(run.outcome.memory.peak, run.outcome.memory.planned);
      EXPECT_LE(run.outcome.memory.peak, run.memory);
    }
  }
}

TEST(ResiduesTest, AnyScheduleGivesTheBitsOfThePlainOne) {
  Random random(56);
  int with_strassen = 0;
  for (int trial = 0; trial < 40; ++trial) {
    SCOPED_TRACE(trial);
    Plan plan = random.plan(test_team().size(), {40, 40, 500}, {Residence::host, Residence::file});
    if (trial % 2 == 0) {
      plan.distribute(plan_on_all_workers({9, 9, 9}, plan.type).grid, plan.tile());
      plan.c.residence = Residence::device;
    }
    plan.block_rows += 10;
    plan.block_cols += 10;
    auto plain = with(Math::reproducible);
    plain.choices.moduli = int(random.between(3, most_moduli(plan.type)));
    plain.beta = 2;
    plan.arithmetic = {Method::residues, *plain.choices.moduli};
    with_strassen += Geometry(plan).strassen ? 1 : 0;

    // Spikes make sums of quarters as large as they can be.
    const auto [m, n, k] = plan.shape;
    const Dense a = random_matrix(random, m, k, plan.type, trial % 4 == 0 ? 30 : 1);
    const Dense b = random_matrix(random, k, n, plan.type, trial % 4 == 0 ? 30 : 1);
    const Dense c = random_matrix(random, m, n, plan.type);
    const Dense expected = plain(plan.type, a, b, c);
    Index received = 0;
    ASSERT_EQ(multiply(plan, 1, a, b, 2, c, &received), expected);
    ASSERT_EQ(received, most_bytes_received(plan));
  }
  EXPECT_GT(with_strassen, 5);
}

TEST(ResiduesTest, EveryNumberOfModuliIsExactOnIntegersThatFit) {
  Random random(52);
  for (const Type type : {Type::f64, Type::c128}) {
    const auto integer = [&](Index, Index) {
      return rounded({double(random.between(-4, 4)), double(random.between(-4, 4))}, type);
    };
    const Dense a(9, 20, integer);
    const Dense b(20, 7, integer);
    for (int moduli = 2; moduli <= most_moduli(type); ++moduli) {
      auto run = with(Math::reproducible);
      run.choices.moduli = moduli;
      ASSERT_EQ(run(type, a, b), reference(1, a, b, 0, a)) << moduli;
    }
    auto run = with(Math::fast);
    run(type, a, b);
    EXPECT_EQ(run.outcome.moduli, 2);
  }
}

TEST(ResiduesTest, LongAndLargeBlocksAreExact) {
  const auto pattern = [](Index i, Index j) { return double((i * 37 + j * 11) % 255 - 127); };
  for (const Shape shape : {Shape{2, 3, 140000}, Shape{600, 2400, 20}}) {
    const Dense a(shape.m, shape.k, [&](Index i, Index l) { return shape.k > 20 ? -128 : pattern(i, l); });
    const Dense b(shape.k, shape.n, [&](Index l, Index j) { return j == 0 ? -127 : pattern(l, j); });
    ASSERT_EQ(with(Math::reproducible)(Type::f64, a, b), reference(1, a, b, 0, a));
  }
}

TEST(ResiduesTest, KeepsTheClassicalBoundWhateverTheSpread) {
  Random random(53);
  for (const Type type : all_types) {
    for (const auto& [k, spread] : {std::pair{1, 0}, {2, 12}, {40, 0}, {40, 6}, {40, 30}, {700, 3}}) {
      SCOPED_TRACE(k);
      const Dense a = random_matrix(random, 11, k, type, spread);
      Dense b = random_matrix(random, k, 9, type, spread);
      for (Index l = 0; l < k; ++l) b(l, 4) *= l == k / 2 || k == 700 ? 1 : 0;
      expect_within_the_classical_bound(with(Math::reproducible)(type, a, b), a, b, type);
    }
  }
}

TEST(ResiduesTest, KnownCases) {
  auto run = with(Math::reproducible);
  EXPECT_NEAR(run(Type::f64, {{1.0 / 3, 1.0 / 7}}, {{3}, {7}})(0, 0).real(), 2, 1e-15);
  EXPECT_EQ(run(Type::f64, {{1, 0x1p-80}}, {{0x1p-80}, {1}}), (Dense{{0x1p-79}}));
  EXPECT_EQ(run.outcome.passes, 1);
  // No balancing suits both of these rows.
  EXPECT_EQ(run(Type::f64, {{1, 0x1p-80}, {0x1p-80, 1}}, {{0x1p-80, 1}, {1, 0x1p-80}}),
            (Dense{{0x1p-79, 1}, {1, 0x1p-79}}));
  EXPECT_GT(run.outcome.passes, 1);
  // A tie, and a sum just above it, which only a single rounding tells apart.
  run.choices.moduli = 16;
  EXPECT_EQ(run(Type::f64, {{1, 0x1p-53, 0}, {1, 0x1p-53, 0x1p-60}}, {{1}, {1}, {0x1p-60}}),
            (Dense{{1}, {1 + 0x1p-52}}));
  run.alpha = 0;
  run.beta = 3;
  EXPECT_EQ(run(Type::f64, {{nan}}, {{1}}, {{2}}), (Dense{{6}}));
}

TEST(ResiduesTest, ScalingByAPowerOfTwoIsExact) {
  Random random(54);
  const Dense a = random_matrix(random, 8, 50, Type::f64);
  const Dense b = random_matrix(random, 50, 6, Type::f64);
  auto run = with(Math::reproducible);
  const Dense plain = run(Type::f64, a, b);
  for (const int power : {4, -4, 500, -500, 1000}) {
    const auto scale = [&](Scalar entry) { return std::ldexp(entry.real(), power); };
    EXPECT_EQ(run(Type::f64, mapped(a, scale), b), mapped(plain, scale));
  }
  for (const int power : {-1060, -530}) {  // subnormal operands, then subnormal results
    const Dense tiny = mapped(a, [&](Scalar entry) { return std::ldexp(entry.real(), power); });
    const Dense other =
        mapped(b, [&](Scalar entry) { return std::ldexp(entry.real(), power == -530 ? power : 900); });
    expect_within_the_classical_bound(run(Type::f64, tiny, other), tiny, other, Type::f64);
  }
}

TEST(ResiduesTest, NanAndInfinitySpreadAsInBlas) {
  const Dense a{{inf, 1, 2}, {1, 2, 3}, {1, nan, 1}, {inf, 1, -inf}};
  const Dense b{{1, -2, 0, 1, 1}, {1, 1, 1, -inf, 1}, {1, 1, 1, 1, -1}};
  const Dense expected{
      {inf, -inf, nan, nan, inf}, {6, 3, 5, -inf, 0}, {nan, nan, nan, nan, nan}, {nan, -inf, nan, nan, inf}};
  for (const Math math : {Math::reproducible, Math::fast}) {
    for (const int layers : {1, test_team().size()}) {
      auto run = with(math);
      run.choices.grid = {test_team().size() / layers, 1, layers};
      const Dense result =
          mapped(run(Type::f32, a, b), [](Scalar entry) { return std::isnan(entry.real()) ? nan : entry; });
      EXPECT_EQ(checksum(result), checksum(expected)) << result;
      EXPECT_EQ(run.outcome.math, math == Math::fast ? "native" : "reproducible");
    }
  }
}

TEST(ResiduesTest, FastFallsBackAndReproducibleRefusesWhatTheyCannotBound) {
  const Dense a{{1, 0x1p-800}, {0x1p-900, 1}};
  const Dense b{{0x1p-800, 1}, {1, 0x1p-800}};
  auto fast = with(Math::fast);
  EXPECT_EQ(fast(Type::f64, a, b), reference(1, a, b, 0, a));
  EXPECT_EQ(fast.outcome.math, "native");
  try {
    with(Math::reproducible)(Type::f64, a, b);
    FAIL() << "it was not refused";
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), Status::bad_input);
    EXPECT_NE(std::string(error.what()).find("row 1 of op(A)"), std::string::npos);
    EXPECT_NE(std::string(error.what()).find("`tolerance`"), std::string::npos);
  }
}

/// Each passes the check, whose tolerance follows it, and is as inexact as its precision says.
TEST(ResiduesTest, LowerPrecisionsLoseWhatTheyShould) {
  Random random(55);
  const Dense a = random_matrix(random, 130, 256, Type::f32, 1);
  const Dense b = random_matrix(random, 256, 140, Type::f32, 1);
  const Dense expected = reference(1, a, b, 0, a);
  const auto error_of = [&](Trial run) {
    run.choices.grid = Plan{.grid = random.grid(test_team().size())}.grid_shape();
    const Dense result = run(Type::f32, a, b);
    double worst = 0;
    for (std::size_t i = 0; i < result.values.size(); ++i)
      worst = std::max(worst, std::abs(result.values[i] - expected.values[i]));
    return worst;
  };
  const double few = error_of({{.math = Math::fast, .moduli = 4}});
  EXPECT_TRUE(few > 1e-5 && few < 1e-2) << few;
  const bool on_gpu = test_context().machine().tensor_cores;
  EXPECT_LT(error_of(with(Math::tf32)), on_gpu ? 5e-3 : 1e-5);
  const double bf16 = error_of(with(Math::bf16));
  EXPECT_TRUE(on_gpu ? bf16 > 1e-3 && bf16 < 3e-2 : bf16 < 1e-5) << bf16;
}

}  // namespace
}  // namespace gridgemm::detail
