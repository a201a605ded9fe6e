#include "platform/node.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <map>

namespace gridgemm::detail {
namespace {

namespace fs = std::filesystem;

class FreeHostMemory : public testing::Test {
 protected:
  void SetUp() override { put("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    8000 kB\n"); }
  void TearDown() override { fs::remove_all(root); }

  void put(const fs::path& name, const std::string& text) const {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }

  fs::path root = fs::temp_directory_path() / ("gridgemm-node-" + std::to_string(getpid()));
};

using NetworkRate = FreeHostMemory;

TEST_F(NetworkRate, IsThatOfTheFastestKindOfAdapter) {
  EXPECT_EQ(network_rate(root), 0);
  put("sys/class/net/virtual/speed", "-1\n");
  EXPECT_EQ(network_rate(root), 0);
  put("sys/class/net/veth0/speed", "10000\n");
  put("sys/class/net/veth1/speed", "10000\n");
  EXPECT_EQ(network_rate(root), 10e9 / 8);
  for (const fs::path name : {"hsn0", "hsn1"}) {
    put("sys/class/net" / name / "speed", "200000\n");
    put("sys/class/net" / name / "device", "");
  }
  EXPECT_EQ(network_rate(root), 400e9 / 8);
  for (const fs::path name : {"mlx5_0", "mlx5_1", "mlx5_2"}) {
    put("sys/class/infiniband" / name / "ports/1/rate", "400 Gb/sec (4X NDR)\n");
    put("sys/class/infiniband" / name / "ports/1/state", name == "mlx5_2" ? "1: DOWN\n" : "4: ACTIVE\n");
  }
  EXPECT_EQ(network_rate(root), 800e9 / 8);
}

TEST_F(FreeHostMemory, IsWhatIsAvailableWithoutLimits) {
  put("proc/self/cgroup", "0::/job\n");
  put("sys/fs/cgroup/job/memory.max", "max\n");
  EXPECT_EQ(free_host_memory(root), 8000 * KiB);
}

TEST_F(FreeHostMemory, ObeysAnEnclosingCgroupAndIgnoresItsPageCache) {
  put("proc/self/cgroup", "0::/job/step\n");
  put("sys/fs/cgroup/job/memory.max", "500000\n");
  put("sys/fs/cgroup/job/memory.current", "400000\n");
  put("sys/fs/cgroup/job/memory.stat", "anon 100000\ninactive_file 250000\nactive_file 50000\n");
  put("sys/fs/cgroup/job/step/memory.max", "max\n");
  EXPECT_EQ(free_host_memory(root), 400000);
}

TEST_F(FreeHostMemory, ObeysVersion1Cgroups) {
  put("proc/self/cgroup", "5:cpu:/other\n4:memory:/job\n");
  put("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "500000\n");
  put("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "200000\n");
  EXPECT_EQ(free_host_memory(root), 300000);
}

TEST_F(FreeHostMemory, LeavesOutNumaNodesWithoutCores) {
  put("sys/devices/system/node/online", "0-1\n");
  put("sys/devices/system/node/node0/cpulist", "0-71\n");
  put("sys/devices/system/node/node0/meminfo",
      "Node 0 MemTotal: 6000 kB\nNode 0 MemFree: 4000 kB\nNode 0 Active(file): 300 kB\nNode 0 "
      "Inactive(file): 700 kB\n");
  put("sys/devices/system/node/node1/cpulist", "\n");
  put("sys/devices/system/node/node1/meminfo", "Node 1 MemTotal: 0 kB\n");
  EXPECT_EQ(free_host_memory(root), 8000 * KiB);
  put("sys/devices/system/node/node1/meminfo", "Node 1 MemTotal: 3000 kB\nNode 1 MemFree: 3000 kB\n");
  EXPECT_EQ(free_host_memory(root), 5000 * KiB);
}

TEST(RankOnNode, IsTheInnerLaunchersInsideASlurmJob) {
  const auto rank = [](const std::map<std::string, int>& variables) {
    return launchers_rank_on_node([&](const char* name) {
      return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
    });
  };
  for (const char* name :
       {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID", "MV2_COMM_WORLD_LOCAL_RANK"})
    EXPECT_EQ(rank({{"SLURM_LOCALID", 0}, {name, 3}}), 3) << name;
  EXPECT_EQ(rank({{"SLURM_LOCALID", 2}}), 2);
  EXPECT_EQ(rank({}), std::nullopt);
}

}  // namespace
}  // namespace gridgemm::detail
