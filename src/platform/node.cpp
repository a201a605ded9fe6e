#include "platform/node.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <map>

#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

namespace fs = std::filesystem;

/// The number after `key` in a file of "key number" lines, or the file's first number when there is no key.
std::optional<Index> read_number(const fs::path& path, const std::string& key = "") {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) {
  }
  Index value = 0;
  return file >> value ? std::optional(value) : std::nullopt;
}

/// Where one version of cgroups keeps its memory accounts.
struct CgroupFiles {
  const char* mount;
  const char* limit;
  const char* usage;
  const char* prefix;  ///< of the keys in memory.stat that count descendants too
};

Index left_in_cgroup(const fs::path& folder, const CgroupFiles& files, Index otherwise) {
  const auto limit = read_number(folder / files.limit);
  if (!limit) return otherwise;
  Index used = read_number(folder / files.usage).value_or(0);
  for (const std::string cache : {"inactive_file", "active_file"}) {  // the kernel drops these on demand
    used -= read_number(folder / "memory.stat", files.prefix + cache).value_or(0);
  }
  return std::clamp<Index>(*limit - std::max<Index>(used, 0), 0, otherwise);
}

/// On a GH200 or GB200 the GPU's memory is a NUMA node without cores, and counts as available. So where there
/// is such a node, this is what the others have free or can drop.
std::optional<Index> available_beside_cores(const fs::path& root) {
  std::vector<fs::path> with_cores;
  bool any_without = false;
  std::error_code hidden;
  for (const fs::path& node : fs::directory_iterator(root / "sys/devices/system/node", hidden)) {
    if (read_number(node / "cpulist")) {
      with_cores.push_back(node);
    } else {
      any_without = any_without || read_number(node / "meminfo", "MemTotal:").value_or(0) > 0;
    }
  }
  if (!any_without || with_cores.empty()) return std::nullopt;
  Index available = 0;
  for (const fs::path& node : with_cores) {
    for (const char* key : {"MemFree:", "Active(file):", "Inactive(file):", "SReclaimable:"})
      available += read_number(node / "meminfo", key).value_or(0) * KiB;
  }
  return available;
}

}  // namespace

std::string host_name() {
  std::array<char, MPI_MAX_PROCESSOR_NAME> text{};
  int length = 0;
  check_mpi(MPI_Get_processor_name(text.data(), &length), "MPI_Get_processor_name");
  return text.data();
}

std::string mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  check_mpi(MPI_Get_library_version(text.data(), &length), "MPI_Get_library_version");
  const std::string all = text.data();
  return all.substr(0, all.find_first_of(",\n"));
}

int rank_on_node() {
  if (const auto rank = launchers_rank_on_node(number_in_environment)) return *rank;
  int rank = 0;
  check_mpi(MPI_Comm_rank(MPI_COMM_WORLD, &rank), "MPI_Comm_rank");
  return rank;
}

Index free_host_memory(const fs::path& root) {
  const auto available = read_number(root / "proc/meminfo", "MemAvailable:");
  if (!available) throw failure("cannot read MemAvailable from /proc/meminfo");
  Index free = *available * KiB;
  free = std::min(free, available_beside_cores(root).value_or(free));

  constexpr CgroupFiles version1{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
                                 "total_"};
  constexpr CgroupFiles version2{"sys/fs/cgroup", "memory.max", "memory.current", ""};
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() && controllers.find("memory") == std::string::npos) continue;
    const CgroupFiles& files = controllers.empty() ? version2 : version1;
    fs::path folder = root / files.mount;
    free = left_in_cgroup(folder, files, free);
    for (const auto& part : fs::path(path).relative_path())
      free = left_in_cgroup(folder /= part, files, free);
  }
  return free;
}

double network_rate(const fs::path& root) {
  constexpr Index active = 4;
  std::error_code hidden;
  Index gigabits = 0;
  for (const fs::path& adapter : fs::directory_iterator(root / "sys/class/infiniband", hidden)) {
    for (const fs::path& port : fs::directory_iterator(adapter / "ports", hidden))
      gigabits += read_number(port / "state") == active ? read_number(port / "rate").value_or(0) : 0;
  }
  // Bridges, bonds and containers' interfaces have a speed but no device, so they add nothing to the others.
  std::map<Index, Index> devices_by_megabits{{0, 0}};
  for (const fs::path& interface : fs::directory_iterator(root / "sys/class/net", hidden))
    devices_by_megabits[read_number(interface / "speed").value_or(0)] +=
        fs::exists(interface / "device", hidden) ? 1 : 0;
  const auto [megabits, devices] = *devices_by_megabits.rbegin();
  return std::max(1e9 * double(gigabits), 1e6 * double(megabits * std::max<Index>(devices, 1))) / 8;
}

}  // namespace gridgemm::detail
