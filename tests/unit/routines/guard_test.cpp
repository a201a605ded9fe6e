#include <gtest/gtest.h>

#include <cmath>

#include "kernels/residue/logarithm.hpp"
#include "routines/ozaki/moduli_blocks.hpp"
#include "tests/random.hpp"

namespace gridgemm::detail {
namespace {

TEST(ModuliSelector, LogarithmsAreBounds) {
  for (int i = 0; i < 100000; ++i) {
    const double x = std::ldexp(1 + i / 1e5, i % 2000 - 1000);
    const double steps = std::log2(x) * kernels::log_steps;
    ASSERT_LE(kernels::log_below(x), steps) << x;
    ASSERT_GE(kernels::log_above(x), steps) << x;
  }
  for (std::uint32_t count = 1; count < 4'000'000'000; count += 1 + count / 5000) {
    ASSERT_LE(kernels::rough_log_below(float(count)), std::log2(count) * kernels::log_steps) << count;
    ASSERT_GE(kernels::rough_log_above(float(count)), std::log2(count) * kernels::log_steps) << count;
  }
  for (int steps = -600; steps < 600; ++steps)
    ASSERT_NEAR(kernels::power_of(steps) / std::exp2(double(steps) / kernels::log_steps), 1, 1e-3);
}

TEST(ModuliSelector, ADivisionGivesEachBlockToOneProduct) {
  Random random(70);
  for (int trial = 0; trial < 200; ++trial) {
    const ModuliBlocks blocks({random.between(1, 900), random.between(1, 9000), 1});
    std::vector<std::uint8_t> unserved(blocks.count());
    const Index rarity = random.pick<Index>({0, 1, 10, 1000});
    std::ranges::generate(unserved, [&] { return random.between(0, rarity) == 0; });
    const Division division = divide(blocks, unserved);
    for (Index block = 0; block < blocks.count(); ++block) {
      const Share own =
          blocks.entries(Runs::range(block / blocks.across, 1), Runs::range(block % blocks.across, 1));
      const auto holds = [&](const Share& window) {
        return window.rows.within(own.rows.start, own.rows.start + own.rows.count) == own.rows &&
               window.cols.within(own.cols.start, own.cols.start + own.cols.count) == own.cols;
      };
      ASSERT_EQ(std::ranges::count_if(division.fallback, holds), division.skipped[block]);
      ASSERT_GE(division.skipped[block], unserved[block]);
      ASSERT_TRUE(division.skipped[block] == 1 || holds(division.window));
    }
  }
}

TEST(ModuliSelector, AHardRowAndAHardColumnTakeThreeWindows) {
  const ModuliBlocks blocks({12288, 12288, 1});
  std::vector<std::uint8_t> unserved(blocks.count());
  for (Index i = 0; i < blocks.down; ++i)
    unserved[5 * blocks.across + i] = unserved[i * blocks.across + 9] = 1;
  EXPECT_EQ(divide(blocks, unserved).fallback.size(), 3);
}

}  // namespace
}  // namespace gridgemm::detail
