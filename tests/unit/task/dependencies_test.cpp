#include "task/dependencies.hpp"

#include <gtest/gtest.h>

#include <map>

namespace gridgemm::detail {
namespace {

/// For each task, the tasks whose events it waits for.
std::vector<std::vector<int>> awaited(const std::vector<Task>& tasks) {
  Dependencies dependencies;
  std::map<int, int> signalled_by;
  std::vector<std::vector<int>> result;
  for (const Task& task : tasks) {
    const auto [waits, signal] = dependencies.add(task);
    std::vector<int> own;
    for (const int event : waits) own.push_back(signalled_by.at(event));
    std::ranges::sort(own);
    if (signal) signalled_by[*signal] = int(result.size());
    result.push_back(own);
  }
  return result;
}

Task on(Queue queue, std::vector<BufferAccess> accesses) {
  return {.queue = queue, .accesses = std::move(accesses)};
}

TEST(Dependencies, TwoPanelsLetTheNextBroadcastRunBesideTheProduct) {
  std::vector<Task> tasks;
  for (const int panel : {0, 1, 0}) {
    tasks.push_back(on(Queue::load, {BufferAccess::write(panel)}));
    tasks.push_back(on(Queue::comm, {BufferAccess::write(panel)}));
    tasks.push_back(on(Queue::compute, {BufferAccess::read(panel)}));
  }
  const std::vector<std::vector<int>> expected{{}, {0}, {1}, {}, {3}, {4}, {2}, {6}, {7}};
  EXPECT_EQ(awaited(tasks), expected);
}

TEST(Dependencies, PartsThatDoNotOverlapAreIndependent) {
  std::vector<Task> tasks{on(Queue::compute, {BufferAccess::write(0).of(Runs::range(0, 1))})};
  for (Index slice = 0; slice < 20; ++slice) {
    tasks.push_back(on(Queue::compute, {BufferAccess::write(0).of(Runs::range(slice + 1, 1))}));
    tasks.push_back(on(Queue::store, {BufferAccess::read(0).of(Runs::range(slice, 1))}));
  }
  tasks.push_back(on(Queue::compute, {BufferAccess::write(0)}));
  const auto found = awaited(tasks);
  for (int slice = 0; slice < 20; ++slice) {
    EXPECT_EQ(found[2 * slice + 1], std::vector<int>{});
    EXPECT_EQ(found[2 * slice + 2], std::vector{std::max(2 * slice - 1, 0)});
  }
  EXPECT_EQ(found.back(), std::vector{40});
}

TEST(Dependencies, AWriterWaitsForTheReadersOnAllQueues) {
  const std::vector<std::vector<int>> expected{{}, {}, {0, 1}};
  EXPECT_EQ(awaited({on(Queue::comm, {BufferAccess::read(0)}), on(Queue::compute, {BufferAccess::read(0)}),
                     on(Queue::load, {BufferAccess::write(0)})}),
            expected);
}

}  // namespace
}  // namespace gridgemm::detail
