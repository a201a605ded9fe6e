#include "platform/thread_pool.hpp"

namespace gridgemm::detail {

ThreadPool::~ThreadPool() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

void ThreadPool::for_each(Index count, const std::function<void(Index)>& work) {
  while (std::ssize(helpers_) + 1 < std::min<Index>(threads_, count))
    helpers_.emplace_back([this] { serve(); });
  std::unique_lock lock(mutex_);
  work_ = &work;
  count_ = count;
  next_ = 0;
  lock.unlock();
  if (count > 1) changed_.notify_all();
  take_part();

  // Helpers join under the lock. One that wakes from now on finds nothing left, and is not waited for.
  lock.lock();
  lock.unlock();
  while (busy_ > 0) std::this_thread::yield();
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void ThreadPool::serve() {
  if (!cores_.empty()) Topology::here().bind_thread(cores_);
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return stopping_ || next_ < count_; });
    if (stopping_) return;
    ++busy_;
    lock.unlock();
    take_part();
    --busy_;
  }
}

void ThreadPool::take_part() {
  for (Index i = 0; (i = next_++) < count_;) {
    try {
      (*work_)(i);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!error_) error_ = std::current_exception();
    }
  }
}

}  // namespace gridgemm::detail
