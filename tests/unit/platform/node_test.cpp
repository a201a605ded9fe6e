#include "platform/node.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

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

}  // namespace
}  // namespace gridgemm::detail
