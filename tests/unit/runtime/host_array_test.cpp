#include "runtime/host_array.hpp"

#include <gtest/gtest.h>

#include <numeric>

namespace gridgemm::detail {
namespace {

// Large enough for several threads, and for stores that bypass the cache. No line starts on a cache line.
TEST(HostArrays, MoveExactlyThePartThatIsAskedFor) {
  for (const auto& [order, rows, cols] : {std::tuple<Order, Index, Index>{Order::column_major, 1501, 1500},
                                          {Order::row_major, 1501, 1500},
                                          {Order::column_major, 2'200'001, 2},
                                          {Order::row_major, 600'000, 5}}) {
    std::vector<float> values(rows * cols);
    std::iota(values.begin(), values.end(), 0.0F);
    const View array = View::dense(reinterpret_cast<std::byte*>(values.data()), Type::f32, rows, cols, order);
    const auto store =
        make_host_arrays({rows, cols, Type::f32, order, 4}, {{{array.rows, array.cols}, array}}, true,
                         std::make_shared<ThreadPool>(4));
    const Runs down = Runs::range(3, rows - 4);
    const Runs across = Runs::range(1, cols - 1);
    const View part = View::dense(nullptr, Type::f32, down.count, across.count, order);
    std::vector<float> dense(down.count * across.count);
    store->expect_write(down, across);
    store->read(down, across, reinterpret_cast<std::byte*>(dense.data()), Access::independent);

    std::vector<float> expected = values;
    for (Index i = 0; i < down.count; ++i) {
      for (Index j = 0; j < across.count; ++j) {
        const Index at = array.offset(down[i], across[j]);
        ASSERT_EQ(dense[part.offset(i, j)], float(at));
        expected[at] = dense[part.offset(i, j)] = -float(at);
      }
    }
    store->write(down, across, reinterpret_cast<std::byte*>(dense.data()), Access::independent);
    EXPECT_TRUE(values == expected);
  }
}

}  // namespace
}  // namespace gridgemm::detail
