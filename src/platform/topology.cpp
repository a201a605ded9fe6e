#include "platform/topology.hpp"

#include <hwloc.h>
#include <hwloc/linux.h>

#include <new>

namespace gridgemm::detail {
namespace {

Handle<hwloc_bitmap_t> bitmap(const std::set<int>& members = {}) {
  hwloc_bitmap_t bits = hwloc_bitmap_alloc();
  if (bits == nullptr) throw std::bad_alloc();
  for (const int member : members) hwloc_bitmap_set(bits, member);
  return {bits, hwloc_bitmap_free};
}

Cores members(hwloc_const_bitmap_t bits) {
  Cores cores;
  for (int core = -1; (core = hwloc_bitmap_next(bits, core)) >= 0;) cores.insert(core);
  return cores;
}

/// The NUMA node that all these cores belong to. Memory without cores of its own, such as CXL or a GPU's, is
/// listed beside the nearest cores too, but has a higher number than theirs.
std::optional<int> node_of(hwloc_topology_t topology, hwloc_const_cpuset_t cores) {
  hwloc_obj_t first = nullptr;
  for (hwloc_obj_t node = nullptr;
       (node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node)) != nullptr;) {
    const bool lower = first == nullptr || node->os_index < first->os_index;
    if (lower && hwloc_bitmap_intersects(node->cpuset, cores) != 0) first = node;
  }
  if (first == nullptr || hwloc_bitmap_isincluded(cores, first->cpuset) == 0) return std::nullopt;
  return int(first->os_index);
}

}  // namespace

std::string format_cores(const Cores& cores) {
  char* text = nullptr;
  if (hwloc_bitmap_list_asprintf(&text, bitmap(cores).get()) < 0) throw std::bad_alloc();
  return Handle<char*>(text, std::free).get();
}

const Topology& Topology::here() {
  static const Topology topology("", "/");
  return topology;
}

Topology::Topology(const std::string& synthetic, std::filesystem::path root) : root_(std::move(root)) {
  hwloc_topology_t raw = nullptr;
  if (hwloc_topology_init(&raw) != 0) return;
  Handle<hwloc_topology*> topology(raw, hwloc_topology_destroy);
  // The x86 component would move the calling thread to each core in turn.
  hwloc_topology_set_components(raw, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  hwloc_topology_set_cache_types_filter(raw, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_flags(raw, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  if (!synthetic.empty() && hwloc_topology_set_synthetic(raw, synthetic.c_str()) != 0) return;
  if (hwloc_topology_load(raw) == 0) topology_ = std::move(topology);
}

Cores Topology::binding(int of) const {
  const auto bits = bitmap();
  if (topology_) hwloc_get_cpubind(topology_.get(), bits.get(), of);
  return members(bits.get());
}

Cores Topology::bound_cores() const { return binding(HWLOC_CPUBIND_THREAD); }

Cores Topology::process_cores() const { return binding(HWLOC_CPUBIND_PROCESS); }

Cores Topology::permitted_cores() const {
  return topology_ ? members(hwloc_topology_get_allowed_cpuset(topology_.get())) : Cores{};
}

// Having hwloc walk the PCI bus can take seconds, so this reads the one file, as hwloc's CUDA helpers do.
Locality Topology::locate(const std::string& pci_address) const {
  const auto near = bitmap();
  const auto file = root_ / "sys/bus/pci/devices" / pci_address / "local_cpus";
  if (!topology_ || hwloc_linux_read_path_as_cpumask(file.c_str(), near.get()) != 0) return {};
  hwloc_bitmap_and(near.get(), near.get(), hwloc_topology_get_topology_cpuset(topology_.get()));
  return {members(near.get()), node_of(topology_.get(), near.get())};
}

Handle<int> Topology::prefer_memory(int numa_node) const {
  constexpr int flags = HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET;  // not strict, so only a preference
  hwloc_topology_t topology = topology_.get();
  hwloc_membind_policy_t policy = HWLOC_MEMBIND_MIXED;
  if (!topology_ || hwloc_get_membind(topology, bitmap().get(), &policy, flags) != 0) return {};
  if (policy != HWLOC_MEMBIND_FIRSTTOUCH) return {};
  if (hwloc_set_membind(topology, bitmap({numa_node}).get(), HWLOC_MEMBIND_BIND, flags) != 0) return {};
  return {numa_node, [topology](int /*unused*/) {
            hwloc_set_membind(topology, hwloc_topology_get_topology_nodeset(topology), HWLOC_MEMBIND_DEFAULT,
                              flags);
          }};
}

void Topology::bind_process(const Cores& cores) const {
  if (topology_) hwloc_set_cpubind(topology_.get(), bitmap(cores).get(), HWLOC_CPUBIND_PROCESS);
}

void Topology::bind_thread(const Cores& cores) const {
  if (topology_) hwloc_set_cpubind(topology_.get(), bitmap(cores).get(), HWLOC_CPUBIND_THREAD);
}

}  // namespace gridgemm::detail
