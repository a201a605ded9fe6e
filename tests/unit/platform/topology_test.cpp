#include "platform/topology.hpp"

#include <gtest/gtest.h>
#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <future>

#include "platform/node.hpp"

namespace gridgemm::detail {
namespace {

namespace fs = std::filesystem;

class Locate : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root); }

  /// Of a device whose cores the kernel gives as `mask`.
  [[nodiscard]] Locality locate(const std::string& machine, const std::string& mask) const {
    const fs::path folder = root / "sys/bus/pci/devices/0000:3b:00.0";
    fs::create_directories(folder);
    std::ofstream(folder / "local_cpus") << mask << '\n';
    return Topology(machine, root).locate("0000:3b:00.0");
  }

  fs::path root = fs::temp_directory_path() / ("gridgemm-topology-" + std::to_string(getpid()));
};

TEST_F(Locate, FindsTheSocketOfADevice) {
  const Locality second = locate("pack:2 [numa] core:16 pu:2(indexes=2*32:1*2)", "ffff0000,ffff0000");
  EXPECT_EQ(format_cores(second.cores), "16-31,48-63");
  EXPECT_EQ(second.numa_node, 1);
  EXPECT_EQ(locate("pack:2 group:4 [numa] pu:2", "0c00").numa_node, 5);
}

TEST_F(Locate, PassesOverMemoryWithoutCores) {
  EXPECT_EQ(locate("pack:2 [numa(indexes=2,0,3,1)] [numa] pu:4", "f0").numa_node, 1);
}

TEST_F(Locate, NamesNoNodeForADeviceThatIsNearEverything) {
  const Locality anywhere = locate("pack:2 [numa] pu:4", "ffffffff");
  EXPECT_EQ(format_cores(anywhere.cores), "0-7");
  EXPECT_EQ(anywhere.numa_node, std::nullopt);
}

TEST_F(Locate, KnowsNothingWhereTheTopologyIsHidden) {
  for (const Locality& unknown : {Topology("pack:2 [numa] pu:4", root).locate("0000:3b:00.0"),
                                  locate("pack:2 [numa] pu:4", "00"), locate("no machine", "0f")}) {
    EXPECT_EQ(unknown.cores, Cores{});
    EXPECT_EQ(unknown.numa_node, std::nullopt);
  }
}

TEST(Topology, BindsThreadsThatAlreadyRun) {
  const Cores before = Topology::here().bound_cores();
  if (before.size() < 2) GTEST_SKIP() << "needs two cores";
  const Cores last{*before.rbegin()};
  std::promise<void> bound;
  auto other = std::async(std::launch::async, [&] {
    bound.get_future().wait();
    return Topology::here().bound_cores();
  });
  Topology::here().bind_process(last);
  bound.set_value();
  EXPECT_EQ(other.get(), last);
  EXPECT_TRUE(std::ranges::includes(Topology::here().permitted_cores(), before));
  EXPECT_EQ(Topology::here().bound_cores(), last);
  Topology::here().bind_process(before);
}

int memory_policy() {
  int mode = -1;
  syscall(SYS_get_mempolicy, &mode, nullptr, 0, nullptr, 0);
  return mode;
}

TEST(Topology, PrefersMemoryForAWhileAndKeepsTheUsersPolicy) {
  const unsigned long node_0 = 1;
  if (memory_policy() != MPOL_DEFAULT || syscall(SYS_set_mempolicy, MPOL_INTERLEAVE, &node_0, 2) != 0)
    GTEST_SKIP() << "memory policies cannot be set here";
  EXPECT_FALSE(Topology::here().prefer_memory(0));
  EXPECT_EQ(memory_policy(), MPOL_INTERLEAVE);
  syscall(SYS_set_mempolicy, MPOL_DEFAULT, nullptr, 0);
  {
    const auto near = Topology::here().prefer_memory(0);
    EXPECT_NE(memory_policy(), MPOL_DEFAULT);
    EXPECT_NE(memory_policy(), MPOL_BIND) << "a full node must not end the job";
  }
  EXPECT_EQ(memory_policy(), MPOL_DEFAULT);
  EXPECT_FALSE(Topology::here().prefer_memory(1000));
}

}  // namespace
}  // namespace gridgemm::detail
