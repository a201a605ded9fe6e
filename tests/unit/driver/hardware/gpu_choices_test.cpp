#include "driver/hardware/gpu_choices.hpp"

#include <gtest/gtest.h>

namespace gridgemm::detail {
namespace {

WorkerGpu seated(int node, const std::string& pci_address, const std::string& uuid) {
  return {{.uuid = uuid, .pci_address = pci_address}, node};
}

TEST(GpuSharing, TellsSlicesOfACardFromOneGpuAndFromOtherNodes) {
  EXPECT_EQ(gpu_sharing({seated(0, "1", "a"), seated(0, "2", "b"), seated(2, "1", "c")}), GpuSharing::none);
  EXPECT_EQ(gpu_sharing({seated(0, "1", "a"), seated(0, "1", "a")}), GpuSharing::one_gpu);
  EXPECT_EQ(gpu_sharing({seated(0, "1", "a"), seated(0, "1", "a"), seated(0, "1", "b")}),
            GpuSharing::slices_of_a_card);
}

TEST(LibraryReserve, GrowsWithTheGpusThatNvlinkJoins) {
  const auto reserve = [](int workers, int per_node, int per_domain, bool uses_nccl = true) {
    std::vector<WorkerGpu> all(workers);
    for (int i = 0; i < workers; ++i)
      all[i] = {{}, i / per_node, per_domain > 0 ? std::to_string(i / per_domain) : ""};
    return library_reserve(all, all.back(), uses_nccl);
  };
  const Index without_peers = reserve(2, 1, 0);
  EXPECT_GT(without_peers, MiB * 96 * most_fibers);
  EXPECT_EQ(reserve(64, 8, 0), without_peers + MiB * (96 * 7 + 384));
  EXPECT_EQ(reserve(144, 4, 72), without_peers + MiB * (96 * 71 + 384));
  EXPECT_EQ(reserve(144, 4, 72, false), GiB);
  EXPECT_EQ(reserve(1, 1, 0), GiB);
}

TEST(SlowestOf, TakesEachRateFromTheGpuThatIsWorstAtIt) {
  const WorkerGpu h100{{.multiprocessors = 132, .memory_rate = 3350, .capability = 90, .double_slowdown = 2}};
  const WorkerGpu b200{
      {.multiprocessors = 148, .memory_rate = 7700, .capability = 100, .double_slowdown = 2}};
  const WorkerGpu t4{{.multiprocessors = 40, .capability = 75, .double_slowdown = 32}};
  const Machine both = slowest_of({h100, b200});
  EXPECT_NEAR(both.flops[std::size_t(Type::f64)], 36e12, 0.5e12);
  EXPECT_EQ(both.int8_ops, typical_gpu().int8_ops);
  EXPECT_GT(slowest_of({b200}).int8_ops, 1.5 * both.int8_ops);
  EXPECT_EQ(slowest_of({b200, h100}).memory_bandwidth, 0.85e9 * 3350);
  EXPECT_TRUE(both.tensor_cores);
  EXPECT_FALSE(slowest_of({h100, t4}).tensor_cores);
}

TEST(ChooseGpu, FollowsTheCallerButNotMpiInit) {
  const auto choice = [](int current, int highest_on_node, bool mpi_may_choose) {
    return choose_gpu({4, current, highest_on_node, mpi_may_choose, 6});
  };
  EXPECT_EQ(choice(-1, -1, false), 2);
  EXPECT_EQ(choice(3, 3, true), 3);
  EXPECT_EQ(choice(0, 0, false), 0);
  EXPECT_EQ(choice(0, 3, true), 0);
  EXPECT_EQ(choice(0, 0, true), 2);
}

}  // namespace
}  // namespace gridgemm::detail
