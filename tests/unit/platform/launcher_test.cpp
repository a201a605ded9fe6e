#include "platform/launcher.hpp"

#include <gtest/gtest.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <thread>

namespace gridgemm::detail {
namespace {

class LastMessageTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(pipe(ends.data()), 0);
    ASSERT_EQ(::write(ends[1], "why", 3), 3);
  }
  void TearDown() override {
    for (const int end : ends) close(end);
  }

  [[nodiscard]] int unread() const {
    int bytes = -1;
    ioctl(ends[0], FIONREAD, &bytes);
    return bytes;
  }

  std::array<int, 2> ends{};
};

TEST_F(LastMessageTest, ALateLauncherGetsIt) {
  const std::jthread launcher([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    std::array<char, 8> text{};
    EXPECT_EQ(::read(ends[0], text.data(), text.size()), 3);
  });
  wait_until_read(ends[1]);
  EXPECT_EQ(unread(), 0);
}

TEST_F(LastMessageTest, OneThatNeverReadsDoesNotKeepTheJobFromEnding) {
  wait_until_read(ends[1]);
  EXPECT_EQ(unread(), 3);
}

}  // namespace
}  // namespace gridgemm::detail
