#include "io/scratch.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>
#include <vector>

#include "core/error.hpp"
#include "core/text.hpp"

namespace gridgemm::detail::io {
namespace {

constexpr std::string_view unique_part = "XXXXXX";

/// The target's name, short enough to leave room for ours.
std::string stem(const fs::path& target) { return target.filename().string().substr(0, 200); }

std::string hidden_prefix(const fs::path& target) { return fmt::format(".{}.gridgemm-", stem(target)); }

enum class Locking { held, busy, folder_gone, unsupported };

/// Locks the file at `path`, which exists only while someone holds it or after a kill.
Locking take_lock(const fs::path& path, bool wait, Handle<int>& lock) {
  for (;;) {
    int raw = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (raw < 0 && errno == ENOENT) return Locking::folder_gone;
    if (raw < 0 && errno == EACCES) raw = open(path.c_str(), O_RDONLY | O_CLOEXEC);  // another user's
    Handle<int> file(check_posix(raw, "open " + path.string()), close);

    if (flock(raw, wait ? LOCK_EX : LOCK_EX | LOCK_NB) != 0) {
      if (errno == EINTR) continue;
      if (errno == EWOULDBLOCK) return Locking::busy;
      unlink(path.c_str());
      return Locking::unsupported;
    }
    // The last holder removes the file, and a lock on a removed file keeps nobody out.
    struct stat held {};
    check_posix(fstat(raw, &held), "examine " + path.string());
    if (Index(held.st_ino) != version_of(path)[0]) continue;
    lock = {file.detach(), [path](int used) {
              unlink(path.c_str());
              close(used);
            }};
    return Locking::held;
  }
}

/// What can be listed of a folder that others are changing.
std::vector<fs::path> entries(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    paths.push_back(entry->path());
  }
  return paths;
}

bool is_our_folder(const fs::path& folder) {
  struct stat status {};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

Error cannot_write_in(const fs::path& folder) {
  const int cause = errno;
  return {cause == ENOSPC || cause == EDQUOT ? Status::failure : Status::bad_input,
          fmt::format("cannot write in the folder {}: {}", folder.string(),
                      std::generic_category().message(cause))};
}

void reclaim_dead_scratch(const fs::path& target) {
  const std::string prefix = hidden_prefix(target);
  for (const fs::path& folder : entries(target.parent_path())) {
    const std::string name = folder.filename();
    if (!name.starts_with(prefix) || name.size() != prefix.size() + unique_part.size()) continue;
    if (!is_our_folder(folder)) continue;
    Handle<int> lock;
    if (take_lock(folder / "lock", false, lock) == Locking::held) remove_folder(folder, std::move(lock));
  }
}

}  // namespace

int check_posix(int result, const std::string& doing) {
  if (result < 0) throw failure("cannot {}: {}", doing, std::generic_category().message(errno));
  return result;
}

Handle<int> open_descriptor(const fs::path& path, int flags) {
  const std::string doing = "open " + path.string();
  return {check_posix(open(path.c_str(), flags | O_CLOEXEC), doing), close};
}

FileVersion version_of(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return {};
  return {Index(status.st_ino), status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

void require_space(const fs::path& folder, Index bytes) {
  std::error_code unknown;
  const fs::space_info space = fs::space(folder, unknown);
  if (unknown || space.capacity == 0 || std::cmp_greater_equal(space.available, bytes)) return;
  // What even an empty disk could not hold is the request's fault.
  throw Error(std::cmp_greater(bytes, space.capacity) ? Status::bad_input : Status::failure,
              fmt::format("not enough disk space: it needs {}, and {} has {} free", format_bytes(bytes),
                          folder.string(), format_bytes(Index(space.available))));
}

void reserve_space(const fs::path& file, Index bytes) {
  const auto descriptor = open_descriptor(file, O_WRONLY);
  const std::string doing = fmt::format("reserve {} of disk space", format_bytes(bytes));
  // Not posix_fallocate, which writes every block where the file system has no better way.
  int result = 0;
  do {
    result = fallocate(descriptor.get(), 0, 0, bytes);
  } while (result != 0 && errno == EINTR);
  if (result != 0 && errno != EOPNOTSUPP && errno != ENOSYS) check_posix(result, doing);
}

// The lock goes last, so that nobody takes over a folder that is still being emptied. What cannot be removed
// now is left for a later job.
void remove_folder(const fs::path& folder, Handle<int> lock) {
  std::error_code ignored;
  for (const fs::path& file : entries(folder)) {
    if (file.filename() != "lock") fs::remove(file, ignored);
  }
  lock = {};
  fs::remove(folder, ignored);
}

Handle<int> claim_folder(const fs::path& folder) {
  Handle<int> lock;
  for (int tries = 0; tries < 50; ++tries) {
    if (mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) throw cannot_write_in(folder.parent_path());
    if (!is_our_folder(folder))
      throw bad_input("{} is in the way, and is not a folder of yours", folder.string());
    const Locking locking = take_lock(folder / "lock", false, lock);
    if (locking == Locking::held || locking == Locking::unsupported) return lock;
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  throw bad_input("another job is using {}", folder.string());
}

void sync_folder(const fs::path& folder) {
  const Handle<int> descriptor(open(folder.c_str(), O_RDONLY | O_CLOEXEC), close);
  if (descriptor.get() >= 0 && fsync(descriptor.get()) != 0 && errno != EINVAL)
    check_posix(-1, "write " + folder.string() + " to the disk");
}

Handle<int> lock_target(const fs::path& target) {
  Handle<int> lock;
  if (take_lock(target.parent_path() / (hidden_prefix(target) + "lock"), true, lock) ==
      Locking::folder_gone) {
    throw failure("the folder {} has been removed", target.parent_path().string());
  }
  return lock;
}

Scratch::Scratch(const fs::path& target) : target_(target) {
  reclaim_dead_scratch(target);
  // Until it is locked, a new folder looks dead, and another job may remove it.
  do {
    std::string path = target.parent_path() / (hidden_prefix(target) + std::string(unique_part));
    if (mkdtemp(path.data()) == nullptr) throw cannot_write_in(target.parent_path());
    folder_ = path;
  } while (take_lock(folder_ / "lock", true, lock_) == Locking::folder_gone);
}

Scratch::~Scratch() {
  if (!abandoned_) remove_folder(folder_, std::move(lock_));
}

fs::path Scratch::keep(const fs::path& file, const char* extension) {
  const std::string unique = folder_.string().substr(folder_.string().size() - unique_part.size());
  fs::path kept = target_.parent_path() / fmt::format("{}.kept-{}{}", stem(target_), unique, extension);
  abandoned_ = rename(file.c_str(), kept.c_str()) != 0;
  return abandoned_ ? file : kept;
}

}  // namespace gridgemm::detail::io
