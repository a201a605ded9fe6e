#pragma once

#include <optional>

#include "platform/communicator.hpp"

namespace gridgemm::detail {

/// A readers' lock that all ranks of a node hold. Each learns when the last has let go or ended, without
/// waiting and without MPI, so a destructor can use it.
class NodeLock {
 public:
  /// None on a rank that the system gives no shared memory. Collective.
  static std::optional<NodeLock> take(const Communicator& node);

  /// Lets go, and keeps `guarded` until all others have. A thread then drops it, unless the process is
  /// ending.
  void release(std::shared_ptr<void> guarded) && noexcept;

 private:
  explicit NodeLock(Handle<int> file) : file_(std::move(file)) {}

  Handle<int> file_;
};

}  // namespace gridgemm::detail
