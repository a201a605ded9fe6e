#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "core/index.hpp"

namespace gridgemm::detail {

/// Runs jobs in order on a thread of its own. Jobs must not throw.
class ComputeThread {
 public:
  ComputeThread();
  ComputeThread(const ComputeThread&) = delete;
  ComputeThread& operator=(const ComputeThread&) = delete;
  ~ComputeThread();

  void submit(std::function<void()> job);

  /// How many jobs have been submitted. Only the thread that submits may ask.
  [[nodiscard]] Index submitted() const { return submitted_; }

  /// Wait until `jobs` of them are done.
  void wait(Index jobs);
  bool wait_for(Index jobs, double seconds);

 private:
  void run();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> jobs_;
  Index submitted_ = 0;
  Index done_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace gridgemm::detail
