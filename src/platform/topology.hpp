#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "core/handle.hpp"

struct hwloc_topology;

namespace gridgemm::detail {

/// Hardware threads, by the operating system's numbers.
using Cores = std::set<int>;

/// As taskset writes them, such as "0-3,8".
std::string format_cores(const Cores& cores);

/// What is nearest to a device. Either part is empty where the system does not tell.
struct Locality {
  Cores cores;
  std::optional<int> numa_node;
};

/// A node's cores and NUMA nodes, from hwloc. Placement is only ever a gain in speed, so where the system
/// hides or forbids something, these calls do nothing and report no error.
class Topology {
 public:
  /// This machine's, which is read at the first call.
  static const Topology& here();

  /// `synthetic`, unless empty, is a made-up machine in hwloc's notation. `root` is where /sys is found.
  Topology(const std::string& synthetic, std::filesystem::path root);

  /// The cores that the calling thread may run on; none if the system does not say.
  [[nodiscard]] Cores bound_cores() const;

  /// Those that any thread of this process may run on. OpenMP may have bound each to one of them.
  [[nodiscard]] Cores process_cores() const;

  /// Those that it could be bound to: all that its cgroup has.
  [[nodiscard]] Cores permitted_cores() const;

  /// Of the PCI device at an address such as "0000:3b:00.0".
  [[nodiscard]] Locality locate(const std::string& pci_address) const;

  /// While the result lives, the calling thread's new pages come from that node as long as it has any. A
  /// memory policy that the user has set stays in force instead.
  [[nodiscard]] Handle<int> prefer_memory(int numa_node) const;

  /// Confines all threads of this process, and so those that they start.
  void bind_process(const Cores& cores) const;
  void bind_thread(const Cores& cores) const;

 private:
  [[nodiscard]] Cores binding(int of) const;

  Handle<hwloc_topology*> topology_;  ///< empty if it could not be read
  std::filesystem::path root_;
};

}  // namespace gridgemm::detail
