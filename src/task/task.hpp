#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "core/queue.hpp"
#include "core/runs.hpp"
#include "core/segment.hpp"
#include "layout/grid.hpp"

namespace gridgemm::detail {

/// The part of one of a worker's buffers that a task uses. A schedule numbers its buffers from 0, and chooses
/// the unit of each one's positions.
struct BufferAccess {
  int buffer = 0;
  bool writes = false;  ///< it may read too
  Index begin = 0;
  Index end = std::numeric_limits<Index>::max();

  static BufferAccess read(int buffer) { return {buffer, false}; }
  static BufferAccess write(int buffer) { return {buffer, true}; }
  [[nodiscard]] BufferAccess of(const Runs& range) const {
    return {buffer, writes, range.start, range.start + range.count};
  }
};

/// A collective on segments of the workers' scratch. The members of a line give the same roots and sizes.
struct Collective {
  enum class Kind {
    broadcast,  ///< each segment goes from its root to the rest of the line
    reduce,     ///< each segment is summed into its root's, and the other members' are left undefined
  };
  Kind kind = Kind::broadcast;
  Fiber along;
  std::vector<Segment> segments;

  bool operator==(const Collective&) const = default;
};

/// What the executor knows of a task. A routine adds the arguments of its own copies and kernels.
struct Task {
  Queue queue = Queue::compute;
  const char* name = nullptr;  ///< for timelines; null if this worker has nothing to do
  Index step = -1;             ///< that it belongs to, if any
  std::vector<BufferAccess> accesses;
  std::optional<Collective> collective;
};

}  // namespace gridgemm::detail
