#include "platform/node_lock.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "core/clock.hpp"
#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

/// Without waiting. A record lock is the process's own, so a forked child neither holds nor drops it.
bool set_lock(int file, short kind) {
  struct flock whole {};
  whole.l_type = kind;
  return fcntl(file, F_SETLK, &whole) == 0;
}

}  // namespace

std::optional<NodeLock> NodeLock::take(const Communicator& node) {
  const std::string name = node.broadcast(fmt::format("/gridgemm-{}-{}", getpid(), std::random_device()()));
  const auto open_with = [&](int flags) {
    const int file = shm_open(name.c_str(), O_RDWR | flags, S_IRUSR | S_IWUSR);
    return file < 0 ? Handle<int>() : Handle<int>(file, close);
  };
  Handle<int> file = node.rank() == 0 ? open_with(O_CREAT | O_EXCL) : Handle<int>();
  node.barrier();
  if (node.rank() != 0) file = open_with(0);
  const bool held = file && set_lock(file.get(), F_RDLCK);
  node.barrier();
  if (node.rank() == 0 && file) shm_unlink(name.c_str());
  return held ? std::optional(NodeLock(std::move(file))) : std::nullopt;
}

bool NodeLock::all_let_go(double seconds) const {
  for (const Stopwatch waited;; std::this_thread::sleep_for(std::chrono::microseconds(200))) {
    const bool alone = set_lock(file_.get(), F_WRLCK);
    set_lock(file_.get(), F_UNLCK);
    if (alone || waited.seconds() >= seconds) return alone;
  }
}

}  // namespace gridgemm::detail
