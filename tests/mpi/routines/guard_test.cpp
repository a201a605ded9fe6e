// The three rules that `fast` keeps, on data that is built to break them.

#include <gtest/gtest.h>

#include "tests/mpi/label.hpp"
#include "tests/mpi/support.hpp"
#include "tests/random.hpp"

namespace gridgemm::detail {
namespace {

const GpuLabel guard_label{"GuardTest"};

using Precise = std::complex<long double>;
using Entry = std::function<Scalar(Index, Index)>;

Dense in_type(Index rows, Index cols, Type type, const Entry& entry) {
  return {rows, cols, [&](Index i, Index j) { return rounded(entry(i, j), type); }};
}

Dense transposed(const Dense& x) {
  return {x.cols, x.rows, [&](Index i, Index j) { return x(j, i); }};
}

Scalar noise(Random& random) { return Scalar(random.uniform(), random.uniform()) / 3.0; }
Scalar integer(Random& random, Index most) {
  return {double(random.between(-most, most)), double(random.between(-most, most))};
}
double power(Random& random, Index most) { return std::ldexp(1.0, int(random.between(-most, most))); }

Scalar hostile_value(Random& random, Index kind) {
  if (kind == 0) return integer(random, 9);
  if (kind == 1) return noise(random) + Scalar(0.5, 0.5);
  if (kind == 2) return noise(random) * power(random, 6);
  if (kind == 3) return noise(random) / (std::abs(random.uniform()) + 1e-4);
  if (kind == 4) return (integer(random, 1) + Scalar(0.01, 0.02)) / 0.7;
  return noise(random);
}

/// Lines of k elements. `range` is the most bits that a factor may have.
Dense hostile_lines(Random& random, Index lines, Index k, Type type, Index range) {
  const Index values = random.between(0, 6);
  const Index structure = random.between(0, 12);
  const Index reach = random.pick<Index>({1, 3, 20});
  const Index odd_line = random.between(0, lines - 1);
  const auto weight = [&](Index i, Index l) -> double {
    const Index distance = std::abs(l - i * k / lines);
    const auto one_in = [&](Index count) { return random.between(0, count) == 0 ? 1 : 0; };
    switch (structure) {
      case 0:
        return one_in(reach);
      case 1:
        return l <= i * k / lines ? 1 : 0;
      case 2:
        return distance < reach ? 1 : 0;
      case 3:
        return std::ldexp(1.0, -int(std::min(distance / reach, range)));
      case 4:
        return distance == 0 ? 1 : 1e-6;
      case 5:
        return 3 * l / k == 3 * i / lines ? 1 : 0;
      case 6:
        return i == odd_line ? one_in(k / reach) : 1;
      case 7:
        return i == odd_line && l == k / 2 ? std::ldexp(1.0, int(range)) : 1;
      case 8:
        return i % 9 == 0 && l < k / 2 ? 0 : 1;
      case 9:
        return (l + (i == odd_line ? 1 : 0)) % 2 == 0 ? 1 : 1e-3;
      default:
        return 1;
    }
  };
  std::vector<double> scales(lines, 1);
  if (random.coin()) std::ranges::generate(scales, [&] { return power(random, range / 2); });
  return in_type(lines, k, type,
                 [&](Index i, Index l) { return hostile_value(random, values) * weight(i, l) * scales[i]; });
}

/// The errors of a result, against sums in long double.
struct Errors {
  double over_bound = 0;  ///< the largest, over the classical bound with the entry's count of nonzero terms
  double rms = 0;         ///< over |A||B|

  Errors(const Dense& result, const Dense& a, const Dense& b, Type type) {
    for (Index at = 0; at < std::ssize(result.values); ++at) {
      Precise sum = 0;
      long double size = 0;
      double terms = 0;
      for (Index l = 0; l < a.cols; ++l) {
        const Precise x = a(at / b.cols, l);
        const Precise y = b(l, at % b.cols);
        const Precise term(x.real() * y.real() - x.imag() * y.imag(),
                           x.real() * y.imag() + x.imag() * y.real());
        sum += term;
        size += std::sqrt(std::norm(term));
        terms += term == Precise() ? 0 : 1;
      }
      const long double error = std::abs(Precise(result.values[at]) - sum);
      const double relative = error == 0 ? 0 : double(error / size);
      const double roundings = is_complex(type) ? 1.42 * (terms + 2) : std::max(terms, 1.0);
      over_bound =
          std::isnan(relative) ? HUGE_VAL : std::max(over_bound, relative / roundings / unit_roundoff(type));
      rms += relative * relative / double(result.values.size());
    }
    rms = std::sqrt(rms);
  }
};

Trial on_any_plan(Random& random, Math math) {
  Trial run{{.grid = Plan{.grid = random.grid(test_team().size())}.grid_shape(), .math = math}};
  if (random.coin()) run.choices.tile = random.between(5, 70);
  if (random.between(0, 3) == 0) run.memory = 2 * MiB;
  for (Operand& operand : run.stored) operand.order = random.order();
  return run;
}

TEST(GuardTest, HostileStructureKeepsTheBoundAndNativesAccuracy) {
  Random random(60);
  int through_residues = 0;
  int in_part = 0;
  int trial = 0;
  // Several workers are slow, so they stop early once some product has been partly native.
  for (; trial < 120 && (trial < 30 || test_team().size() == 1 || in_part == 0); ++trial) {
    SCOPED_TRACE(trial);
    const Type type = random.type();
    const Index range = is_double(type) ? random.pick<Index>({4, 30, 100}) : random.pick<Index>({2, 8, 16});
    const Index k = random.pick<Index>({2, 9, 70, 300, 300});
    Dense a = hostile_lines(random, random.between(40, 90), k, type, range);
    Dense b = transposed(hostile_lines(random, random.between(40, 90), k, type, range));
    for (Index l = 0; l < k && trial % 3 == 0; ++l) {
      const double grade = power(random, range);
      for (Index i = 0; i < a.rows; ++i) a(i, l) *= grade;
      for (Index j = 0; j < b.cols && trial % 2 == 0; ++j) b(l, j) /= grade;
    }

    Trial fast = on_any_plan(random, Math::fast);
    Trial native = fast;
    native.choices.math = Math::native;
    const Errors errors(fast(type, a, b), a, b, type);
    EXPECT_LE(errors.over_bound, 1.001) << fast.outcome.math_reason;
    EXPECT_LE(errors.rms, 2 * Errors(native(type, a, b), a, b, type).rms) << fast.outcome.math_reason;
    EXPECT_LE(fast.outcome.memory.peak, fast.memory);
    through_residues += fast.outcome.moduli > 0 ? 1 : 0;
    in_part += fast.outcome.fallback_fraction > 0 ? 1 : 0;
  }
  EXPECT_GT(through_residues, trial * 2 / 3);
  EXPECT_GT(in_part, 0);
}

TEST(GuardTest, WhatNativeGetsExactlyStaysExact) {
  Random random(61);
  constexpr Index n = 96;
  for (const Type type : {Type::f32, Type::f64, Type::c64, Type::c128}) {
    const Index range = is_double(type) ? 40 : 10;
    const Dense wide =
        in_type(n, n, type, [&](Index, Index) { return noise(random) * power(random, range); });
    const Dense dense = in_type(n, n, type, [&](Index, Index) { return noise(random); });
    const Dense integers = in_type(n, n, type, [&](Index, Index) { return integer(random, 99); });
    const Dense permutation =
        in_type(n, n, type, [](Index i, Index j) { return j == (7 * i + 3) % n ? 1 : 0; });
    const Dense selection =
        in_type(n, n, type, [](Index i, Index j) { return i % 3 != 0 && j == i / 2 ? -1 : 0; });
    const Dense diagonal =
        in_type(n, n, type, [&](Index i, Index j) { return i == j ? power(random, range) : 0; });
    for (const Math math : {Math::fast, Math::reproducible}) {
      for (const auto& [a, b] : {std::pair{&permutation, &dense},
                                 {&wide, &permutation},
                                 {&selection, &wide},
                                 {&diagonal, &dense},
                                 {&integers, &integers}}) {
        EXPECT_EQ(on_any_plan(random, math)(type, *a, *b), reference(1, *a, *b, 0, *a));
      }
    }

    // A few exact lines among others, which are graded so that balancing spreads the exact ones over many
    // bits.
    const auto grade = [&](Index l) { return std::ldexp(1.0, int(l % 8 * range / 4)); };
    const Dense a = in_type(n, n, type, [&](Index i, Index l) {
      return i == 5 ? integers(i, l) : i == 50 ? permutation(i, l) : dense(i, l) * grade(l);
    });
    const Dense b = in_type(
        n, n, type, [&](Index l, Index j) { return j == 70 ? integers(l, j) : dense(l, j) / grade(l); });
    const Dense result = on_any_plan(random, Math::fast)(type, a, b);
    const Dense expected = reference(1, a, b, 0, a);
    EXPECT_EQ(result(5, 70), expected(5, 70));
    for (Index j = 0; j < n; ++j) EXPECT_EQ(result(50, j), expected(50, j));
  }
}

TEST(GuardTest, StructuralZerosNeedNoFallback) {
  Random random(62);
  const Dense blocks =
      in_type(192, 192, Type::f64, [&](Index i, Index j) { return i / 64 == j / 64 ? noise(random) : 0; });
  const Dense other =
      transposed(in_type(192, 192, Type::f64, [&](Index i, Index j) { return blocks(i, j) * 0.7; }));
  Trial run = on_any_plan(random, Math::reproducible);
  const Dense result = run(Type::f64, blocks, other);
  EXPECT_LE(Errors(result, blocks, other, Type::f64).over_bound, 1);
  EXPECT_EQ(result(0, 64), 0.0);
  EXPECT_TRUE(run.outcome.moduli > 0 && run.outcome.moduli <= 16) << run.outcome.moduli;
  EXPECT_EQ(run.outcome.fallback_fraction, 0);
}

TEST(GuardTest, AFiniteEntryStaysFinite) {
  // The exact sum rounds to infinity, though no partial sum does.
  constexpr double most = std::numeric_limits<double>::max();
  Trial run{{.math = Math::fast}};
  run.choices.grid = {test_team().size(), 1, 1};
  Trial native = run;
  native.choices.math = Math::native;
  const Dense a{{most, 0x1p969, 0x1p969, 0x1p969}};
  const Dense ones{{1}, {1}, {1}, {1}};
  EXPECT_EQ(run(Type::f64, a, ones), native(Type::f64, a, ones));
  EXPECT_EQ(run.outcome.math, "native");
}

/// The other blocks keep their moduli, and each entry takes beta times the old C once.
TEST(GuardTest, OnlyTheHardBlocksFallBack) {
  Random random(63);
  for (int trial = 0; trial < 6; ++trial) {
    SCOPED_TRACE(trial);
    Dense a = in_type(130, 200, Type::f64, [&](Index, Index) { return noise(random); });
    Dense b = in_type(200, 140, Type::f64, [&](Index, Index) { return noise(random); });
    const Dense c = in_type(130, 140, Type::f64, [&](Index, Index) { return noise(random); });
    for (Index l = 0; l < 200; ++l) a(70, l) = l == 9 ? 1 : 0;
    for (Index j = 0; j < 140; ++j) b(9, j) *= 0x1p-60;
    Trial run = on_any_plan(random, trial % 2 == 0 ? Math::fast : Math::reproducible);
    if (trial >= 4) run.memory = 900 * KiB;
    run.alpha = -2;
    run.beta = 0.5;
    const Dense result = run(Type::f64, a, b, c);
    const Dense expected = reference(run.alpha, a, b, run.beta, c);
    for (std::size_t i = 0; i < result.values.size(); ++i)
      ASSERT_NEAR(result.values[i].real(), expected.values[i].real(), 1e-14) << i;
    EXPECT_DOUBLE_EQ(run.outcome.fallback_fraction, 32.0 / 130);
    EXPECT_LE(run.outcome.moduli, 16);
  }
}

TEST(GuardTest, ReproducibleDecidesAlikeUnderAnyPlan) {
  Random random(64);
  for (int trial = 0; trial < 8; ++trial) {
    SCOPED_TRACE(trial);
    const Type type = random.type();
    Dense a = hostile_lines(random, 70, 260, type, 12);
    Dense b = transposed(hostile_lines(random, 50, 260, type, 12));
    for (Index l = 0; l < 260 && trial % 2 == 0; ++l) {
      const double grade = power(random, 30);
      for (Index i = 0; i < a.rows; ++i) a(i, l) *= grade;
      for (Index j = 0; j < b.cols; ++j) b(l, j) /= grade;
    }
    Trial first{{.math = Math::reproducible}};
    const Dense expected = first(type, a, b);
    EXPECT_LE(Errors(expected, a, b, type).over_bound, 1.001);
    Trial second = on_any_plan(random, Math::reproducible);
    second.memory = 1500 * KiB;
    EXPECT_EQ(second(type, a, b), expected);
    EXPECT_EQ(second.outcome.math_reason, first.outcome.math_reason);
  }
}

TEST(GuardTest, AToleranceTakesTheFewestModuliThatKeepIt) {
  Random random(65);
  for (int trial = 0; trial < 12; ++trial) {
    SCOPED_TRACE(trial);
    const Type type = trial % 2 == 0 ? Type::f64 : Type::c128;
    const Dense a = hostile_lines(random, 30, 150, type, 200);
    const Dense b = transposed(hostile_lines(random, 20, 150, type, 200));
    const Dense expected = reference(1, a, b, 0, a);
    const double tolerance = random.pick({1e-4, 1e-9, 1e-14});
    Trial run = on_any_plan(random, random.pick({Math::fast, Math::reproducible}));
    run.choices.tolerance = tolerance;
    const Dense result = run(type, a, b);
    for (Index at = 0; at < std::ssize(result.values); ++at) {
      long double row = 0;
      long double col = 0;
      for (Index l = 0; l < a.cols; ++l) {
        row += std::norm(Precise(a(at / b.cols, l)));
        col += std::norm(Precise(b(l, at % b.cols)));
      }
      ASSERT_LE(std::abs(result.values[at] - expected.values[at]),
                (tolerance + 0x1p-52) * std::sqrt(row * col));
    }
    EXPECT_EQ(run.outcome.passes, 1);
    EXPECT_GT(run.outcome.moduli, 0);
    EXPECT_LE(run.outcome.moduli, tolerance > 1e-5 ? 6 : tolerance > 1e-10 ? 10 : 15);
  }
}

}  // namespace
}  // namespace gridgemm::detail
