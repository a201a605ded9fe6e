#pragma once

#include <optional>

#include "platform/communicator.hpp"

namespace gridgemm::detail {

/// A readers' lock that all ranks of a node hold. Each learns whether the others have let go or ended without
/// MPI, so a destructor can use it.
class NodeLock {
 public:
  /// None on a rank that the system gives no shared memory. Collective.
  static std::optional<NodeLock> take(const Communicator& node);

  /// Lets go, and says whether all others have within that time. It may be asked again.
  [[nodiscard]] bool all_let_go(double seconds) const;

 private:
  explicit NodeLock(Handle<int> file) : file_(std::move(file)) {}

  Handle<int> file_;
};

}  // namespace gridgemm::detail
