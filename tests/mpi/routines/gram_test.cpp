// Gram products: the mirror, the staircase, and how the library recognises them.

#include "driver/gram.hpp"
#include "tests/mpi/label.hpp"

#include <gtest/gtest.h>

#include "driver/driver.hpp"
#include "driver/job.hpp"
#include "routines/gemm/planner/fixed_layouts.hpp"
#include "routines/syrk/symmetrize.hpp"
#include "routines/syrk/triangle_blocks.hpp"
#include "runtime/host_array.hpp"
#include "tests/mpi/support.hpp"
#include "tests/random.hpp"

namespace gridgemm::detail {
namespace {

const GpuLabel gram_label{"GramTest", "GramLibraryTest"};

Dense applied(Op op, const Dense& x) {
  return {x.cols, x.rows, [&](Index i, Index j) { return op == Op::c ? std::conj(x(j, i)) : x(j, i); }};
}

class GramTest : public testing::Test {
 protected:
  ~GramTest() override { test_context().use_rates(usual); }

  /// Of whole numbers, whose products are exact, or of fractions, whose products are rounded.
  Dense values(Index rows, Index cols, bool whole) {
    const auto part = [&] { return whole ? double(random.between(-4, 4)) : random.uniform(); };
    return {rows, cols, [&](Index, Index) { return rounded({part(), part()}, type); }};
  }

  Operand any_operand(Index rows, Index cols) {
    Plan plan{{rows, cols, 1}};
    const int workers = random.coin() ? team.size() : int(random.between(1, team.size()));
    const auto tile = [&] { return random.pick<Index>({1, 3, 8, 50}); };
    plan.distribute(random.grid(workers), {tile(), tile(), 1});
    return {plan.c.layout, random.pick({Residence::device, Residence::device, Residence::host}),
            random.order()};
  }

  /// A matrix in host memory as a store, as a GPU sees a caller's ordinary arrays.
  Matrix as_store(const Matrix& matrix) {
    std::vector<OwnedArray> owned;
    for (std::size_t i = 0; const View& share : matrix.shares()) {
      const Share own = matrix.layout().share(team.workers()[i++].number());
      if (!share.empty()) owned.push_back({own, share});
    }
    const bool whole = team.comm().size() == 1 && owned.size() == 1 && random.coin();
    return Matrix::wrap({matrix.layout(), Residence::file, matrix.order()}, type,
                        team.workers().front().number(), matrix.shares())
        .through(make_host_arrays({matrix.rows(), matrix.cols(), type, matrix.order(), size_of(type)}, owned,
                                  whole));
  }

  Matrix perhaps_as_store(const Matrix& matrix) {
    return matrix.residence() == Residence::host && random.coin() ? as_store(matrix) : matrix;
  }

  /// Arithmetic so slow that even small products take many stairs, and gain from the GEMM's fastest form.
  static void slow_down() {
    Machine rates = test_context().machine();
    rates.flops.fill(1e3);
    rates.int8_ops = 1e3;
    rates.idle_area = 0;
    rates.granule = 1;
    rates.other_forms = 0.9;
    test_context().use_rates(rates);
  }

  Team& team = test_team();
  Machine usual = test_context().machine();
  Random random{77};
  Type type = Type::f64;
};

TEST_F(GramTest, MirrorsTheUpperTriangleInAnyLayoutAndPlace) {
  for (int trial = 0; trial < 24; ++trial) {
    SCOPED_TRACE(trial);
    type = random.type();
    const Op op = is_complex(type) && random.coin() ? Op::c : Op::t;
    const Index n = random.between(1, trial % 4 == 0 ? 90 : 30);
    const Index scratch = random.pick({4 * KiB, 16 * KiB, 512 * KiB});
    team.reserve(16 * KiB, scratch);
    // The square is part of a larger matrix, whose other elements must stay.
    Dense expected = values(n + 3, n + 4, false);
    const Matrix whole = scatter(expected, any_operand(n + 3, n + 4), type);
    const Matrix square = perhaps_as_store(whole).sub(2, 1, n, n);
    const Index cut = random.between(0, n - 1);
    if (cut > 0) symmetrize(team, square, Runs::range(0, cut), op, scratch);
    symmetrize(team, square, Runs::range(cut, n - cut), op, scratch);

    for (Index i = 0; i < n; ++i) {
      for (Index j = 0; j < i; ++j) {
        const Scalar above = expected(j + 2, i + 1);
        expected(i + 2, j + 1) = op == Op::c ? std::conj(above) : above;
      }
      if (op == Op::c) expected(i + 2, i + 1).imag(0);
    }
    ASSERT_EQ(gather(whole), expected);
  }
}

TEST_F(GramTest, MultipliesInAnyLayoutsAndPlaces) {
  slow_down();
  for (int trial = 0; trial < 24; ++trial) {
    SCOPED_TRACE(trial);
    type = random.type();
    const Op op = random.pick({Op::t, Op::c});
    const bool whole = random.coin();
    const Index n = random.between(1, 60);
    const Dense x = values(n, random.between(1, 30), whole);
    const Scalar alpha = op == Op::t ? rounded({2, -1}, type) : -3.0;
    test_context().reserve_staging();
    Operand stored = any_operand(n, x.cols);
    stored.conjugate = is_complex(type) && random.coin();
    const Matrix a = scatter(x, stored, type);
    const Matrix c = scatter(filled(n, n, NAN), any_operand(n, n), type);
    const Matrix left = stored.conjugate ? a : perhaps_as_store(a);
    const Product product{alpha, left, left.with(op), 0, {}, perhaps_as_store(c)};
    ASSERT_TRUE(is_gram(team.comm(), product));
    const Outcome outcome = start_product(
        test_context(), product, {.math = trial % 6 == 0 ? Math::reproducible : Math::native}, true, true)();
    EXPECT_TRUE(outcome.gram);
    const Dense result = gather(c);
    ASSERT_EQ(result, whole ? reference(alpha, x, applied(op, x), 0, x) : applied(op, result));
  }
}

TEST_F(GramTest, LeavesRowsThatAreNotFiniteToNativeStairs) {
  slow_down();
  Machine rates = test_context().machine();
  rates.int8_ops = 1e20;
  test_context().use_rates(rates);
  test_context().reserve_staging();
  constexpr Index n = 200;
  Dense x = values(n, 50, true);
  for (Index i = 0; i < n; ++i) x(i, 7) = 1;
  Dense expected = reference(1, x, applied(Op::t, x), 0, x);
  x(110, 7) = inf;
  for (Index i = 0; i < n; ++i) expected(i, 110) = expected(110, i) = inf;
  const Matrix a = scatter(x, any_operand(n, x.cols), type);
  const Matrix c = scatter(filled(n, n, 7), any_operand(n, n), type);
  const Outcome outcome = start_product(test_context(), {1, a, a.transposed(), 0, {}, c}, {}, true, true)();
  EXPECT_GT(outcome.moduli, 0);
  EXPECT_GT(outcome.fallback_fraction, 0);
  EXPECT_EQ(gather(c), expected);
}

TEST_F(GramTest, AddsUpStretchesOfAMatrixThatDoesNotFit) {
  slow_down();
  type = Type::c128;
  const Dense x = values(24, 3001, true);
  Machine machine = test_context().machine();
  machine.memory = machine.host_memory = 128 * KiB;
  team.release();
  for (Worker& worker : team.workers()) worker.budget().reset_peak();
  const Problem problem{.shape = {x.rows, x.rows, x.cols},
                        .type = type,
                        .a = {.conjugate = true},
                        .b = {.order = Order::row_major},
                        .from_files = true,
                        .gram = true};
  Multiplier multiplier(team, machine, problem, {});
  const Plan& plan = multiplier.plan();
  ASSERT_EQ(plan.a.residence, Residence::file);
  ASSERT_EQ(plan.c.residence, Residence::device);
  multiplier.prepare();
  const Matrix c = scatter(filled(x.rows, x.rows, NAN), plan.c, type);
  multiplier.run({1, scatter(x, plan.a, type), {}, 0, c, c});
  EXPECT_EQ(gather(c), reference(1, x, applied(Op::c, x), 0, x));
  EXPECT_LE(measure(team, multiplier).memory.peak, machine.memory);
}

TEST(GramPlan, StairsCoverTheTriangleOfAnySlabOnce) {
  Machine machine = typical_cpu(1);
  machine.flops.fill(1e6);
  Random random(78);
  for (int trial = 0; trial < 200; ++trial) {
    const Index n = random.between(1, 70);
    Plan plan{.shape = {n, n, 40}, .block_rows = n, .block_cols = n, .panel = 40};
    plan.distribute(random.grid(int(random.between(1, 6))), {random.between(1, 9), random.between(1, 9), 8});
    const Index top = random.between(0, n - 1);
    const Runs slab = Runs::range(top, random.between(1, n - top));
    Dense covered = filled(n, n, 0);
    for (const auto& [rows, cols] : TriangleBlocks(plan, machine).windows(slab)) {
      for (Index at = 0; at < rows.count * cols.count; ++at)
        covered(rows[at / cols.count], cols[at % cols.count]) += 1;
    }
    // Below the diagonal the mirror overwrites anything, but only in the slab.
    const Dense expected(n, n, [&](Index i, Index j) {
      return slab.within(i, i + 1).count == 0 ? 0.0 : j >= i ? 1.0 : covered(i, j);
    });
    ASSERT_EQ(covered, expected) << trial;
  }
}

TEST(GramPlan, ALargeProductOnAGpuIsAFewLargeGemmsOnLittleMoreThanHalfOfC) {
  constexpr Index n = 24000;
  Machine machine = typical_gpu(132, 90, 2);
  machine.memory = machine.host_memory = 100 * GiB;
  const auto whole = [](Index rows, Index cols, Order order) {
    return Operand{Distribution::row_by_row(Axis::cyclic(rows, 1, 1), Axis::cyclic(cols, 1, 1)),
                   Residence::device, order};
  };
  const Problem problem{.shape = {n, n, 9000},
                        .type = Type::f32,
                        .a = whole(n, 9000, Order::row_major),
                        .b = whole(9000, n, Order::column_major),
                        .c = whole(n, n, Order::column_major),
                        .gram = true};
  const Plan plan = plan_for_layouts(problem, true, 1, {.math = Math::native}, machine);
  EXPECT_EQ(Geometry(plan).scratch_bytes(), 0);
  EXPECT_EQ(Geometry(plan).steps * Geometry(plan).blocks(), 1);
  Index area = 0;
  for (const Share& window : TriangleBlocks(plan, machine).windows(Runs::range(0, n))) {
    area += window.elements();
    EXPECT_GE(std::min(window.rows.count, window.cols.count), 1024);
  }
  EXPECT_LT(double(area) / n / n, 0.55);
}

/// The public calls, in c128.
class GramLibraryTest : public GramTest {
 protected:
  GramLibraryTest() { type = Type::c128; }

  /// The first worker's array is `dense`.
  gridgemm::Matrix around(Dense& dense) {
    return gridgemm::Matrix::wrap(context, dense.rows, dense.cols, type,
                                  {.grid_rows = 1, .grid_cols = 1, .order = Order::row_major},
                                  {{dense.values.data()}});
  }

  gridgemm::Matrix owned(Dense dense) {
    gridgemm::Matrix matrix(context, dense.rows, dense.cols, type, layout);
    redistribute(around(dense), matrix);
    return matrix;
  }

  Dense values_of(const gridgemm::Matrix& matrix) {
    Dense dense = filled(matrix.rows(), matrix.cols(), 0);
    redistribute(matrix, around(dense));
    MPI_Bcast(dense.values.data(), 2 * int(dense.values.size()), MPI_DOUBLE, 0, MPI_COMM_WORLD);
    return dense;
  }

  gridgemm::Context context{MPI_COMM_WORLD, test_options()};
  Layout layout{.tile_rows = 8, .tile_cols = 8};
};

TEST_F(GramLibraryTest, ResultsAreExactlySymmetricOrHermitian) {
  for (const Index n : {21, 150}) {  // alone, the first takes a lane
    const gridgemm::Matrix x = owned(values(n, n + 2, false)).sub(0, 2, n, n);
    const gridgemm::Matrix c = owned(filled(n, n, NAN));
    for (const Op op : {Op::t, Op::c}) {
      const Outcome outcome =
          op == Op::t ? gemm({1, 2}, x.with(op), x, 0, c) : gemm_async(0.3, x, x.with(op), 0, c).wait();
      EXPECT_TRUE(outcome.gram && outcome.verdict->ok);
      const Dense result = values_of(c);
      EXPECT_EQ(result, applied(op, result));
    }
  }
}

TEST_F(GramLibraryTest, OnlyTheSameElementsOnAllRanksMakeAGramProduct) {
  constexpr Index n = 32;
  const Dense dense = values(n, n, true);
  const gridgemm::Matrix x = owned(dense);
  const gridgemm::Matrix other = owned(values(n, n, true));
  const gridgemm::Matrix c = owned(dense);
  const auto is_gram = [&](Scalar alpha, const gridgemm::Matrix& a, const gridgemm::Matrix& b, Scalar beta) {
    const gridgemm::Matrix target = c.sub(0, 0, a.rows(), b.cols());
    const Dense expected = reference(alpha, values_of(a), values_of(b), beta, values_of(target));
    const bool gram = gemm(alpha, a, b, beta, target).gram;
    EXPECT_EQ(values_of(target), expected);
    return gram;
  };
  const auto wrapped = [&](const gridgemm::Matrix& source) {
    std::vector<Array> arrays;
    for (const Part& part : source.parts()) arrays.push_back(part.array);
    return gridgemm::Matrix::wrap(context, n, n, type, layout, arrays);
  };
  EXPECT_TRUE(is_gram(1, wrapped(x).with(Op::c), x, 0));
  EXPECT_TRUE(is_gram(1, x.sub(3, 0, 1, n), x.with(Op::c).sub(0, 3, n, 1), 0));
  EXPECT_FALSE(is_gram(1, wrapped(team.comm().rank() == 0 ? other : x).with(Op::t), x, 0));
  EXPECT_FALSE(is_gram(1, x, x, 0));
  EXPECT_FALSE(is_gram(1, x.sub(0, 0, 9, 4).with(Op::t), x.sub(0, 1, 9, 4), 0));
  EXPECT_FALSE(is_gram(1, x.sub(0, 0, 9, 4).with(Op::t), x.sub(0, 0, 9, 5), 0));
  // A small one that adds to C runs whole in the stream pool.
  EXPECT_EQ(is_gram(1, x.with(Op::t), x, {2, 1}), team.size() > 1);
  EXPECT_FALSE(is_gram({1, 1}, x.with(Op::c), x, 0));
}

}  // namespace
}  // namespace gridgemm::detail
