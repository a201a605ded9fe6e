#include "model/time_split.hpp"

#include <gtest/gtest.h>

namespace gridgemm::detail {
namespace {

TEST(Split, CountsEachMomentOnceWhereverItIsSettled) {
  for (const double horizon : {0.0, 0.5, 3.0, 4.5, 7.0, 20.0}) {
    SplitCounter counter;
    counter.add({Queue::compute, "", 0, 3, 6});
    counter.add({Queue::load, "", 0, 0, 2});
    counter.add({Queue::comm, "", 0, 1, 3});
    counter.add({Queue::comm, "", 1, 4, 7});
    counter.add({Queue::compute, "", 1, 8, 10});
    counter.add({Queue::store, "", -1, 9, 12});
    counter.count_until(horizon);
    counter.count_until(20);
    EXPECT_EQ(counter.backlog(), 0U);
    EXPECT_EQ(counter.split().compute, 5);
    EXPECT_EQ(counter.split().communication, 5);
    EXPECT_EQ(counter.split().exposed_communication, 3);
    EXPECT_EQ(counter.split().exposed_io, 3);
  }
}

}  // namespace
}  // namespace gridgemm::detail
