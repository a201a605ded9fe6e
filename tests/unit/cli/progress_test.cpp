#include <gtest/gtest.h>

#include "cli/output/progress.hpp"

namespace gridgemm::detail {
namespace {

TEST(AppProgress, LogGetsALinePerPhaseAndThenOneEveryTenSeconds) {
  ProgressDisplay progress(false);
  EXPECT_EQ(progress.update(Phase::read, 0, 99), "  read\n");
  EXPECT_EQ(progress.update(Phase::multiply, 0, 100), "  multiply\n");
  EXPECT_EQ(progress.update(Phase::multiply, 0.1, 109), "");
  EXPECT_EQ(progress.update(Phase::multiply, 0.125, 110), "  multiply  12%, 1 min 10 s left\n");
  EXPECT_EQ(progress.update(Phase::read, 0.5, 111), "");
  EXPECT_EQ(progress.update(Phase::multiply, 0.5, 4000), "  multiply  50%, 1 h 5 min left\n");
  EXPECT_EQ(progress.clear(), "");
}

TEST(AppProgress, BarRedrawsItsLineAndIsErasedOnce) {
  ProgressDisplay progress(true);
  progress.update(Phase::write, 0.25, 0);
  EXPECT_EQ(progress.update(Phase::write, 0.3, 0.01), "");
  EXPECT_EQ(progress.update(Phase::write, 0.5, 2),
            "  write    [###############...............]  50%, 4 s left\x1b[K\r");
  EXPECT_EQ(progress.clear(), "\x1b[K");
  EXPECT_EQ(progress.clear(), "");
}

}  // namespace
}  // namespace gridgemm::detail
