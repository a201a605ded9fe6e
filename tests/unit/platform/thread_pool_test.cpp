#include "platform/thread_pool.hpp"

#include <gtest/gtest.h>

#include <latch>

namespace gridgemm::detail {
namespace {

TEST(ThreadPool, MakesEachCallOnceInLoopAfterLoop) {
  ThreadPool pool(5);
  for (Index count = 0; count < 300; ++count) {
    std::vector<int> calls(count);
    pool.for_each(count, [&](Index i) { ++calls[i]; });
    ASSERT_EQ(calls, std::vector(count, 1));
  }
}

TEST(ThreadPool, RunsCallsSideBySideOnTheCoresThatItWasGiven) {
  const Cores last{*Topology::here().process_cores().rbegin()};
  std::latch all_are_running(3);
  std::atomic<int> bound = 0;
  ThreadPool(3, last).for_each(3, [&, caller = std::this_thread::get_id()](Index /*i*/) {
    all_are_running.arrive_and_wait();
    bound += std::this_thread::get_id() != caller && Topology::here().bound_cores() == last ? 1 : 0;
  });
  EXPECT_EQ(bound, 2);
}

TEST(ThreadPool, ThrowsAnErrorOnceAndGoesOn) {
  ThreadPool pool(3);
  std::atomic<Index> calls = 0;
  const auto work = [&](Index i) {
    ++calls;
    if (i >= 40) throw std::range_error("too far");
  };
  EXPECT_THROW(pool.for_each(50, work), std::range_error);
  pool.for_each(40, work);
  EXPECT_EQ(calls, 90);
}

}  // namespace
}  // namespace gridgemm::detail
