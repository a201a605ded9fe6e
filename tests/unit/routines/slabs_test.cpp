#include "routines/gemm/planner/slabs.hpp"

#include <gtest/gtest.h>

#include "routines/gemm/planner/planner.hpp"

namespace gridgemm::detail {
namespace {

struct Cut {
  int slabs = 0;
  double longest = 0;   ///< predicted seconds
  double slowdown = 0;  ///< against the best plan without slabs
};

Cut cut(const Shape& shape, int workers, double interval) {
  Machine machine = typical_gpu();
  machine.memory = machine.host_memory = 128 * GiB;
  machine.workers_per_node = 8;
  const Choices native{.math = Math::native};
  Problem problem{.shape = shape, .from_files = true};
  const double whole = predict(choose_plan(problem, workers, native, machine), machine).total;
  problem.in_slabs = true;
  Plan plan = choose_plan(problem, workers, native, machine);
  SlabSizer sizer(plan, machine, interval);
  Cut result;
  for (Index done = 0, lines = 0; done < slab_lines(shape); done += lines) {
    lines = sizer.next(done);
    plan.window = slab(shape, done, lines);
    const double seconds = predict(plan, machine).total;
    sizer.took(lines, seconds);
    result = {result.slabs + 1, std::max(result.longest, seconds), result.slowdown + seconds / whole};
  }
  return result;
}

TEST(Slabs, ArePredictedToCostLittle) {
  for (const auto& [shape, workers] : {std::pair{Shape{200'000, 200'000, 200'000}, 1},
                                       {{400'000, 400'000, 400'000}, 32},
                                       {{100'000, 900'000, 200'000}, 16}}) {
    const Cut found = cut(shape, workers, 60);
    EXPECT_LE(found.longest, 660) << workers;
    EXPECT_LE(found.slowdown, 1.03) << workers;
  }
}

TEST(Slabs, AreShortWhereThatIsFree) {
  const Cut found = cut({60'000, 60'000, 60'000}, 1, 4);
  EXPECT_LE(found.longest, 4);
  EXPECT_LE(found.slowdown, 1.03);
}

TEST(Slabs, StayLargeWhereEachWouldReadAnOperandAgain) {
  EXPECT_LE(cut({256, 256, 4'000'000'000}, 1, 1).slowdown, 1.6);
}

}  // namespace
}  // namespace gridgemm::detail
