#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "core/index.hpp"
#include "platform/topology.hpp"

namespace gridgemm::detail {

/// Threads that share out a loop with the one that calls. They start at the first loop that needs them, and
/// sleep between loops. Starting threads for each loop would take as long as copying 20 MiB.
class ThreadPool {
 public:
  /// The count includes the caller. The others run on `cores`, or if there are none, where the caller may.
  explicit ThreadPool(int threads, Cores cores = {}) : threads_(threads), cores_(std::move(cores)) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  [[nodiscard]] int threads() const { return threads_; }

  /// Calls work(i) for each i below `count`, and throws the first error once all calls have ended. One thread
  /// at a time may call it.
  void for_each(Index count, const std::function<void(Index)>& work);

 private:
  void serve();
  void take_part();

  int threads_;
  Cores cores_;
  std::mutex mutex_;
  std::condition_variable changed_;
  const std::function<void(Index)>* work_ = nullptr;
  Index count_ = 0;
  std::atomic<Index> next_ = 0;
  std::atomic<int> busy_ = 0;  ///< helpers that have joined the loop
  std::exception_ptr error_;
  bool stopping_ = false;
  std::vector<std::jthread> helpers_;
};

}  // namespace gridgemm::detail
