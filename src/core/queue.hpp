#pragma once

#include <array>

namespace gridgemm::detail {

/// A worker's queues. Each runs its work in order, and only events order one queue after another.
enum class Queue {
  compute,  ///< local products
  load,     ///< packing and uploading panels
  comm,     ///< every collective, so that all workers meet them in one order
  store,    ///< finishing and downloading C
};

inline constexpr std::array all_queues{Queue::compute, Queue::load, Queue::comm, Queue::store};

}  // namespace gridgemm::detail
