#include "backend/cpu/compute_thread.hpp"

namespace gridgemm::detail {

ComputeThread::ComputeThread() : thread_([this] { run(); }) {}

ComputeThread::~ComputeThread() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void ComputeThread::submit(std::function<void()> job) {
  constexpr Index backlog = 1024;  // bounds the queue's memory
  wait(submitted_ - backlog);
  {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
  }
  ++submitted_;
  changed_.notify_all();
}

void ComputeThread::wait(Index jobs) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return done_ >= jobs; });
}

bool ComputeThread::wait_for(Index jobs, double seconds) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, std::chrono::duration<double>(seconds), [&] { return done_ >= jobs; });
}

void ComputeThread::run() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stopping_ || !jobs_.empty(); });
    if (jobs_.empty()) return;
    const auto job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    lock.lock();
    ++done_;
    changed_.notify_all();
  }
}

}  // namespace gridgemm::detail
