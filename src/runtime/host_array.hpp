#pragma once

#include <memory>
#include <vector>

#include "core/store.hpp"
#include "layout/distribution.hpp"
#include "platform/thread_pool.hpp"

namespace gridgemm::detail {

/// A worker's share of a matrix, and the array that holds it.
struct OwnedArray {
  Share share;
  View array;
};

/// A rank's shares of a matrix in ordinary host memory, which a GPU cannot reach at speed. As a store they
/// stream through the pinned ring, and `copiers` copy each chunk. A read or write stays within one share.
std::shared_ptr<Store> make_host_arrays(
    const Store::Header& header, std::vector<OwnedArray> arrays, bool whole,
    std::shared_ptr<ThreadPool> copiers = std::make_shared<ThreadPool>(1));

}  // namespace gridgemm::detail
