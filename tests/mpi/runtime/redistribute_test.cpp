#include "runtime/redistribute.hpp"
#include "tests/mpi/label.hpp"

#include <gtest/gtest.h>

#include "tests/mpi/support.hpp"
#include "tests/random.hpp"

namespace gridgemm::detail {
namespace {

const GpuLabel redistribute_label{"RedistributeTest"};

/// Any block-cyclic layout on some of the workers, with any first tile and source.
Operand random_operand(Random& random, Index rows, Index cols) {
  const int workers = test_team().size();
  const auto grid_rows = int(random.between(1, workers));
  const auto axis = [&](Index extent, int procs) {
    return Axis{extent, random.between(1, 20), random.between(1, 20), procs,
                int(random.between(0, procs - 1))};
  };
  Distribution layout = Distribution::row_by_row(axis(rows, grid_rows), axis(cols, workers / grid_rows));
  layout.base = int(random.between(0, workers % grid_rows));
  return {layout, random.pick({Residence::device, Residence::device, Residence::host}), random.order()};
}

TEST(RedistributeTest, MovesAnySubmatrixBetweenAnyLayoutsWithinTheStaging) {
  Random random(40);
  Team& team = test_team();
  team.release();
  team.reserve(smallest_chunk);
  for (int trial = 0; trial < 60; ++trial) {
    SCOPED_TRACE(trial);
    const Type type = random.type();
    const Op op = random.pick({Op::n, Op::t, Op::c});
    const Index m = random.extent(trial % 5 == 0 ? 900 : 70);
    const Index n = random.extent(trial % 5 == 1 ? 900 : 70);
    const Scalar beta = random.pick({0, 0, 2});
    const auto numbered = [&](Index i, Index j) {
      return rounded({double(1000 * i + j), double(i - j)}, type);
    };
    const Dense source = op == Op::n ? Dense(m + 5, n + 7, numbered) : Dense(n + 7, m + 5, numbered);
    Dense expected(m + 9, n + 4, numbered);
    const Matrix from = scatter(source, random_operand(random, source.rows, source.cols), type);
    const Matrix to = scatter(expected, random_operand(random, expected.rows, expected.cols), type);

    const Index row = random.between(0, 5);
    const Index col = random.between(0, 7);
    MemoryBudget& budget = team.workers().front().budget();
    budget.reset_peak();
    redistribute(team, from.with(op).sub(row, col, m, n), to.sub(6, 3, m, n), beta);
    ASSERT_EQ(budget.peak(), budget.used());

    for (Index i = 0; i < m; ++i) {
      for (Index j = 0; j < n; ++j) {
        const Scalar value = op == Op::n ? source(row + i, col + j) : source(col + j, row + i);
        expected(6 + i, 3 + j) = (op == Op::c ? std::conj(value) : value) + beta * expected(6 + i, 3 + j);
      }
    }
    ASSERT_EQ(gather(to), expected);
  }
}

}  // namespace
}  // namespace gridgemm::detail
