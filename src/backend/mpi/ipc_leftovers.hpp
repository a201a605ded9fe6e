#pragma once

#include "backend/ipc.hpp"
#include "backend/transport.hpp"
#include "platform/node_lock.hpp"

// An owner may free only what nobody has mapped, and its neighbours may destroy their transports much later.
// No thread frees such leftovers, as the application may reset the device or capture a graph at any time.

namespace gridgemm::detail {

/// Lets go of the lock, and drops the buffers if all neighbours do so within a second. Otherwise the process
/// keeps them.
void drop_when_unmapped(NodeLock lock, std::vector<SharedBuffer> buffers, const Ipc& ipc) noexcept;

/// Drops those that nobody has mapped by now.
void drop_leftovers();

}  // namespace gridgemm::detail
