// Batches, against three loops.

#include "tests/mpi/label.hpp"
#include "tests/mpi/routines/batch_fixture.hpp"

namespace gridgemm::detail {
namespace {

const GpuLabel batch_label{"BatchTest"};

TEST_F(BatchTest, MatchesThreeLoopsForAnyOperandsAndCap) {
  for (int trial = 0; trial < (team.size() == 1 ? 600 : 100); ++trial) {
    SCOPED_TRACE(trial);
    type = random.type();
    BatchCase sums = any_sums({24, 12, 16});
    Batch batch = batch_of(sums);
    const bool in_place = batch.c && !sums.rows && batch.reduce == Reduction::none &&
                          batch.c->pages == sums.pages && batch.c->cols == batch.result.cols;
    if (in_place && random.coin()) batch.c = batch.result = stack_of(sums.c, true);
    const bool check = random.between(0, 3) > 0;
    const Outcome outcome = run(batch, {.check = check}, random.pick({16 * KiB, 24 * KiB, GiB}));
    ASSERT_EQ(outcome.verdict.has_value(), check);
    ASSERT_TRUE(!check || outcome.verdict->ok) << outcome.verdict->fault;
    ASSERT_EQ(values_of(batch.result), sums.expected());
  }
}

TEST_F(BatchTest, TakesManyPagesAndLongColumns) {
  on_devices = whole_pages = true;
  for (const auto& [pages, m, n, k] :
       {std::array<Index, 4>{700, 3, 2, 5}, {2, 9000, 3, 2}, {3, 2, 300, 40}}) {
    for (const Reduction reduce : {Reduction::none, Reduction::sum, Reduction::sumsq}) {
      const BatchCase sums{
          .a = integers(pages, m, k), .b = integers(pages, k, n), .reduce = reduce, .pages = pages};
      const Batch batch = batch_of(sums);
      team.reserve(64 * KiB);
      ASSERT_TRUE(run_batches(test_context(), {&batch, 1}, {}).verdict->ok);
      ASSERT_EQ(values_of(batch.result), sums.expected());
    }
  }
}

TEST_F(BatchTest, FoldsNarrowPagesBesideASharedOperand) {
  for (int trial = 0; trial < 24; ++trial) {
    const bool left = trial % 2 == 0;
    const BatchCase sums{integers(left ? 1 : 5, left ? 40 : 3, 30),
                         integers(left ? 5 : 1, 30, left ? 3 : 40),
                         integers(random.pick({1, 5}), left ? 40 : 3, left ? 3 : 40),
                         {},
                         {},
                         1,
                         double(random.between(0, 1)),
                         Reduction::none,
                         5};
    const Batch batch = batch_of(sums);
    ASSERT_TRUE(run(batch).verdict->ok);
    ASSERT_EQ(values_of(batch.result), sums.expected());
  }
}

TEST_F(BatchTest, MovesNothingWhereWorkersOwnWholePages) {
  on_devices = whole_pages = true;
  const BatchCase sums{.a = integers(30, 5, 4), .b = integers(30, 4, 3), .pages = 30};
  const Batch batch = batch_of(sums);
  EXPECT_EQ(run(batch).bytes_received, 0);
  EXPECT_EQ(values_of(batch.result), sums.expected());
}

TEST_F(BatchTest, SumsSquaresOfSubsetRegressions) {
  for (const auto& [m, k, n] : {std::array<Index, 3>{300, 37, 5}, {70, 256, 33}, {20000, 3, 2}}) {
    BatchCase sums = regression(m, k, n, 9);
    for (const bool with_nan : {false, true}) {
      for (Dense& weights : sums.inner) weights(0, 1) = with_nan ? 0 : weights(0, 1);
      if (with_nan) sums.a[0](sums.rows->back(), 1) = NAN;
      for (const bool check : {false, true}) {
        const Batch batch = batch_of(sums);
        const Outcome outcome = run(batch, {.check = check});
        ASSERT_TRUE(!check || outcome.verdict->ok);
        ASSERT_EQ(values_of(batch.result), sums.expected());
      }
    }
  }
}

TEST_F(BatchTest, KeepsTheErrorOfAGoodFit) {
  // The fit is 2^-30 off in each row. Expanding the square would lose all of that.
  BatchCase sums{
      integers(1, 200, 6, 1000), Values(4, integers(1, 6, 1)[0]), {}, Values(4, Dense{{1, 1, 0, 1, 1, 1}})};
  sums.c = {Dense(200, 1, [&](Index i, Index) { return sums.entry(0, i, 0) + 0x1p-30; })};
  std::tie(sums.beta, sums.reduce, sums.pages) = std::tuple(-1, Reduction::sumsq, 4);
  const Batch batch = batch_of(sums);
  ASSERT_TRUE(run(batch).verdict->ok);
  EXPECT_EQ(values_of(batch.result), Values(4, Dense{{200 * 0x1p-60}}));
}

TEST_F(BatchTest, PassesRoundedResultsAndKeptNaN) {
  for (const Type each : {Type::f32, Type::f64, Type::c64, Type::c128}) {
    type = each;
    BatchCase sums{integers(3, 20, 30),
                   integers(3, 30, 7),
                   integers(1, 20, 7),
                   integers(3, 1, 30),
                   {},
                   0.75,
                   1.5,
                   Reduction::none,
                   3};
    for (Values* values : {&sums.a, &sums.b, &sums.inner}) {
      for (Dense& page : *values)
        std::ranges::generate(page.values, [&] {
          return rounded({random.uniform(), random.uniform()}, type);
        });
    }
    sums.a[1](4, 2) = NAN;
    const Batch batch = batch_of(sums);
    const Verdict verdict = *run(batch).verdict;
    EXPECT_TRUE(verdict.ok) << verdict.fault;
    EXPECT_GT(verdict.residual, 0);
    const Values result = values_of(batch.result);
    EXPECT_TRUE(std::isnan(result[1](4, 6).real()));
    EXPECT_NEAR(result[1](5, 6).real(), sums.entry(1, 5, 6).real(), 1e-4);
  }
}

TEST_F(BatchTest, FindsOneWrongEntry) {
  for (const bool has_b : {true, false}) {
    const BatchCase sums{.a = integers(12, 5, 4),
                         .b = integers(has_b ? 12 : 0, 4, 4),
                         .inner = integers(1, 1, 4),
                         .pages = 12};
    Values result = sums.expected();
    on_devices = whole_pages = true;
    EXPECT_TRUE(run(batch_of(sums, result), {.given = true}).verdict->ok);
    result[7](3, 2) += 1e-6;
    const Verdict verdict = *run(batch_of(sums, result), {.given = true}).verdict;
    EXPECT_FALSE(verdict.ok);
    EXPECT_THAT(verdict.fault, HasSubstr("in page 7, entry (3, 2)"));
  }
}

TEST_F(BatchTest, FindsAWrongTotal) {
  for (const Reduction reduce : {Reduction::sum, Reduction::sumsq}) {
    for (const bool has_b : {true, false}) {
      const BatchCase sums{.a = integers(1, 300, 4),
                           .b = integers(has_b ? 3 : 0, 4, 4),
                           .inner = integers(3, 1, 4),
                           .reduce = reduce,
                           .pages = 3};
      Values result = sums.expected();
      EXPECT_TRUE(run(batch_of(sums, result), {.given = true}).verdict->verified());
      result[2](0, 3) += 1e-3;
      EXPECT_THAT(run(batch_of(sums, result), {.given = true}).verdict->fault,
                  HasSubstr("in page 2, entry (0, 3)"));
    }
  }
}

// To refuse by then would make the library repeat the call, and add to C twice.
TEST_F(BatchTest, GivesUpItsScratchToPutResultsInPlace) {
  if (team.size() == 1) GTEST_SKIP() << "one worker needs no stand-ins";
  on_devices = whole_pages = true;
  const Index pages = Index{2} * team.size();
  Batch batch = batch_of({.a = integers(pages, 2, 400), .inner = integers(1, 1, 400), .pages = pages});
  const Distribution layout =
      Distribution::row_by_row(Axis::cyclic(2 * pages, 1, 1), Axis::cyclic(400, 1, team.size()));
  const Matrix arrays = Matrix::allocate(team, {layout, Residence::host, Order::row_major}, type);
  std::vector<OwnedArray> owned;
  for (const Worker& worker : team.workers())
    owned.push_back({layout.share(worker.number()), arrays.shares()[owned.size()]});
  const Store::Header header{2 * pages, 400, type, Order::row_major, size_of(type)};
  batch.result = Stack::of(Matrix::in_store(make_host_arrays(header, owned, false), layout), pages);

  team.release();
  team.reserve(64 * KiB, MiB);
  std::vector<Handle<Index>> taken;
  const auto take = [&](MemoryBudget& budget) {
    taken.push_back(budget.reserve(budget.cap() - budget.used()));
  };
  const auto take_all = [&](const Outcome& /*plan*/) {
    take(team.host_budget());
    for (Worker& worker : team.workers()) take(worker.budget());
  };
  EXPECT_EQ(status_of(batch, {.check = false, .planned = take_all}), std::nullopt);
}

TEST_F(BatchTest, MirrorsGramPages) {
  on_devices = true;
  for (int trial = 0; trial < 24; ++trial) {
    SCOPED_TRACE(trial);
    type = random.type();
    const Op op = is_complex(type) && trial % 2 == 0 ? Op::c : Op::t;
    const Index pages = random.pick({1, 7});
    BatchCase sums{
        .b = integers(pages, 19, 13), .inner = integers(op == Op::t ? pages : 0, 1, 19), .pages = pages};
    for (Values* values : {&sums.b, &sums.inner}) {
      for (Dense& page : *values)
        std::ranges::generate(page.values, [&] {
          return rounded({random.uniform(), random.uniform()}, type);
        });
    }
    const auto turn = [&](const Dense& x) {
      return Dense(x.cols, x.rows,
                   [&](Index i, Index j) { return op == Op::c ? std::conj(x(j, i)) : x(j, i); });
    };
    std::ranges::transform(sums.b, std::back_inserter(sums.a), turn);
    Batch batch = batch_of(sums);
    batch.a = batch.b->with(op);
    batch.gram = op;
    ASSERT_TRUE(
        (trial % 3 == 0 ? run(batch, {}, 16 * KiB) : multiply_batch(test_context(), batch, {}, true)).gram);
    const Values result = values_of(batch.result);
    for (const Dense& page : result) ASSERT_EQ(page, turn(page));
    EXPECT_NEAR(std::abs(result.back()(9, 2) - sums.entry(pages - 1, 9, 2)), 0, 1e-4);
  }
}

TEST_F(BatchTest, TakesEachRoute) {
  on_devices = true;
  std::set<BatchRoute> routes;
  for (int trial = 0; trial < 24; ++trial) {
    const BatchCase sums{integers(random.pick({1, 3}), 6, 5),
                         integers(random.pick({1, 3}), 5, 4),
                         integers(3, 6, 4),
                         {},
                         {},
                         1,
                         2,
                         Reduction::none,
                         3};
    const Batch batch = batch_of(sums);
    const Math math = trial % 3 == 0 ? Math::reproducible : Math::native;
    routes.insert(route_of(batch, team.size(), {.math = math}));
    EXPECT_EQ(multiply_batch(test_context(), batch, {.math = math}, true).pages, 3);
    ASSERT_EQ(values_of(batch.result), sums.expected());
  }
  EXPECT_EQ(routes.size(), 3U);
}

}  // namespace
}  // namespace gridgemm::detail
