#include "platform/node_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <mutex>
#include <random>
#include <thread>

#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

/// CUDA takes no calls once its exit handler has run. Ours is registered later, and so runs earlier.
struct Exit {
  std::mutex mutex;
  bool begun = false;

  static Exit& of_process() {
    static Exit* const one = [] {
      std::atexit([] {
        const std::scoped_lock lock(of_process().mutex);
        of_process().begun = true;
      });
      return new Exit;
    }();
    return *one;
  }
};

}  // namespace

std::optional<NodeLock> NodeLock::take(const Communicator& node) {
  Exit::of_process();
  const std::string name = node.broadcast(fmt::format("/gridgemm-{}-{}", getpid(), std::random_device()()));
  const auto open_with = [&](int flags) {
    const int file = shm_open(name.c_str(), O_RDWR | flags, S_IRUSR | S_IWUSR);
    return file < 0 ? Handle<int>() : Handle<int>(file, close);
  };
  Handle<int> file = node.rank() == 0 ? open_with(O_CREAT | O_EXCL) : Handle<int>();
  node.barrier();
  if (node.rank() != 0) file = open_with(0);
  const bool held = file && flock(file.get(), LOCK_SH) == 0;
  node.barrier();
  if (node.rank() == 0 && file) shm_unlink(name.c_str());
  return held ? std::optional(NodeLock(std::move(file))) : std::nullopt;
}

void NodeLock::release(std::shared_ptr<void> guarded) && noexcept {
  // A forked child may have the file open too, so closing would not unlock it.
  const auto all_have_left = [file = file_.get()](int flags) {
    return flock(file, LOCK_EX | flags) == 0 && flock(file, LOCK_UN) == 0;
  };
  flock(file_.get(), LOCK_UN);
  if (!guarded || all_have_left(LOCK_NB)) return;
  std::thread([all_have_left, file = std::move(file_), guarded = std::move(guarded)]() mutable {
    while (!all_have_left(0) && errno == EINTR) {
    }
    std::unique_lock lock(Exit::of_process().mutex);
    if (!Exit::of_process().begun) return guarded.reset();
    lock.unlock();
    for (;;) pause();
  }).detach();
}

}  // namespace gridgemm::detail
