#include "backend/mpi/ipc_leftovers.hpp"

#include <list>
#include <mutex>

namespace gridgemm::detail {
namespace {

struct Leftover {
  NodeLock lock;
  std::vector<SharedBuffer> buffers;
  Ipc ipc;
  std::uint64_t allocation = 0;  ///< of the first buffer

  /// Unless a reset of the device has freed them, and their addresses may be another allocation's.
  [[nodiscard]] bool allocated() const {
    return ipc.allocation_id(buffers.front().memory.get()) == allocation;
  }
};

/// It is never destroyed, as CUDA takes no calls late in a process's exit.
struct Leftovers {
  std::mutex mutex;
  std::list<Leftover> all;

  static Leftovers& of_process() {
    static auto* const one = new Leftovers;
    return *one;
  }
};

}  // namespace

void drop_when_unmapped(NodeLock lock, std::vector<SharedBuffer> buffers, const Ipc& ipc) noexcept {
  if (buffers.empty() || lock.all_let_go(1)) return;
  const std::uint64_t allocation = ipc.allocation_id(buffers.front().memory.get());
  auto& [mutex, all] = Leftovers::of_process();
  const std::scoped_lock guard(mutex);
  all.push_back({std::move(lock), std::move(buffers), ipc, allocation});
}

void drop_leftovers() {
  auto& [mutex, all] = Leftovers::of_process();
  const std::scoped_lock guard(mutex);
  all.remove_if([](const Leftover& one) { return one.allocated() && one.lock.all_let_go(0.01); });
}

}  // namespace gridgemm::detail
