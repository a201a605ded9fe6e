#include <gtest/gtest.h>

#include "cli/watchdog/stall_detector.hpp"

namespace gridgemm::detail {
namespace {

class StallDetectorTest : public testing::Test {
 protected:
  void SetUp() override {
    for (int rank = 0; rank < 3; ++rank) {
      detector.expect(rank, "unheard");
      ranks.at(rank).who = {char('0' + rank)};
    }
  }

  void run(int seconds, const std::function<bool(int, Heartbeat&)>& speaks) {
    for (int second = 0; second < seconds; ++second) {
      detector.pass(1);
      for (int rank = 0; rank < 3; ++rank) {
        if (speaks(rank, ranks.at(rank))) detector.hear(rank, ranks.at(rank));
      }
    }
  }

  StallDetector detector;
  std::array<Heartbeat, 3> ranks;
};

TEST_F(StallDetectorTest, OneRankThatGetsOnKeepsTheJobAlive) {
  run(100, [](int rank, Heartbeat& heartbeat) {
    heartbeat.beats += rank == 1 ? 1 : 0;
    return true;
  });
  EXPECT_EQ(detector.stuck(10), std::nullopt);
  EXPECT_EQ(detector.silent(10), std::nullopt);
}

TEST_F(StallDetectorTest, NamesTheRankThatIsNotWaitingOnceItsAllowanceIsSpent) {
  const auto hang = [](int rank, Heartbeat& heartbeat) {
    heartbeat.waiting = rank != 2;
    heartbeat.allowance = rank == 2 ? 50 : 0;
    return true;
  };
  run(59, hang);
  EXPECT_EQ(detector.stuck(10), std::nullopt);
  run(3, hang);
  EXPECT_EQ(detector.stuck(10), "2");
}

TEST_F(StallDetectorTest, ASilentRankIsNamedUnlessItIsDone) {
  ranks[0].done = true;
  run(1, [](int, Heartbeat&) { return true; });
  run(9, [](int rank, Heartbeat&) { return rank == 2; });
  EXPECT_EQ(detector.silent(10), std::nullopt);
  detector.pass(1);
  EXPECT_EQ(detector.silent(10), "1");
  EXPECT_FALSE(detector.all_done());
}

}  // namespace
}  // namespace gridgemm::detail
