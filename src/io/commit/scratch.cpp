#include "io/commit/scratch.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "core/clock.hpp"
#include "core/text.hpp"
#include "io/commit/interruption.hpp"

namespace gridgemm::detail::io {
namespace {

constexpr std::string_view unique_part = "XXXXXX";

/// The target's name, short enough to leave room for ours.
std::string stem(const fs::path& target) { return target.filename().string().substr(0, 200); }

using Attempt = Lease::Attempt;

bool has_folder(Attempt attempt) { return attempt != Attempt::no_folder; }

void reclaim_dead_scratch(const fs::path& target) {
  // A job on another node that has fallen silent may only be suspended.
  constexpr std::chrono::weeks term(1);
  const std::string prefix = hidden_beside(target, "").filename();
  for (const fs::path& folder : entries_of(target.parent_path())) {
    const std::string name = folder.filename();
    if (!name.starts_with(prefix) || name.size() != prefix.size() + unique_part.size()) continue;
    Lease lease;
    if (is_ours(folder, S_IFDIR) && lease.try_take(folder / "lock", term) == Attempt::taken)
      remove_folder(folder, std::move(lease));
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

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    paths.push_back(entry->path());
  }
  return paths;
}

bool is_ours(const fs::path& path, unsigned kind) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && (status.st_mode & S_IFMT) == kind && status.st_uid == geteuid();
}

Error cannot_write_in(const fs::path& folder) {
  const int cause = errno;
  return {cause == ENOSPC || cause == EDQUOT ? Status::failure : Status::bad_input,
          fmt::format("cannot write in the folder {}: {}", folder.string(),
                      std::generic_category().message(cause))};
}

fs::path hidden_beside(const fs::path& target, std::string_view ending) {
  return target.parent_path() / fmt::format(".{}.gridgemm-{}", stem(target), ending);
}

// The lease goes last, so that nobody takes over a folder that is still being emptied. What cannot be removed
// now is left for a later job.
void remove_folder(const fs::path& folder, Lease lease) {
  std::error_code ignored;
  for (const fs::path& file : entries_of(folder)) {
    if (!file.filename().string().starts_with("lock.")) fs::remove(file, ignored);
  }
  lease = {};
  fs::remove(folder, ignored);
}

Lease lease_folder(const fs::path& folder) {
  const auto make = [&] {
    if (mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) throw cannot_write_in(folder.parent_path());
    if (fs::exists(fs::symlink_status(folder)) && !is_ours(folder, S_IFDIR))
      throw bad_input("{} is in the way, and is not a folder of yours", folder.string());
  };
  make();
  Lease lease;
  const Stopwatch watch;
  const auto goes_on = [&](Attempt attempt) {
    make();
    return watch.seconds() < 5 + double(attempt == Attempt::in_doubt ? Lease::usual_term.count() : 0);
  };
  if (lease.take(folder / "lock", goes_on) != Attempt::taken)
    throw bad_input("another job is using {}", folder.string());
  return lease;
}

void sync_file(const fs::path& file) {
  check_posix(fsync(open_descriptor(file, O_WRONLY).get()), "write " + file.string() + " to the disk");
}

std::string read_whole(const fs::path& file) {
  open_descriptor(file, O_RDONLY);  // to say why it cannot be read
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

void replace_durably(const fs::path& file, const std::string& contents) {
  const fs::path next = fs::path(file).replace_extension(".new");
  std::ofstream stream(next);
  stream << contents;
  stream.close();
  check_posix(stream ? 0 : -1, "write " + next.string());
  sync_file(next);
  check_posix(rename(next.c_str(), file.c_str()), "rename " + next.string());
  sync_folder(file.parent_path());
}

void sync_folder(const fs::path& folder) {
  const Handle<int> descriptor(open(folder.c_str(), O_RDONLY | O_CLOEXEC), close);
  if (descriptor.get() >= 0 && fsync(descriptor.get()) != 0 && errno != EINVAL)
    check_posix(-1, "write " + folder.string() + " to the disk");
}

Lease lease_target(const fs::path& target) {
  Lease lease;
  if (lease.take(hidden_beside(target, "lock"), has_folder) != Attempt::taken)
    throw failure("the folder {} has been removed", target.parent_path().string());
  return lease;
}

Scratch::Scratch(const fs::path& target) : target_(target) {
  reclaim_dead_scratch(target);
  // Until it is leased, a new folder looks dead, and another job may remove it.
  do {
    temporary_ = make_temporary([&] {
      std::string path = hidden_beside(target, unique_part);
      if (mkdtemp(path.data()) == nullptr) throw cannot_write_in(target.parent_path());
      return folder_ = path;
    });
  } while (lease_.take(folder_ / "lock", has_folder) != Attempt::taken);
}

Scratch::~Scratch() {
  if (!abandoned_) remove_folder(folder_, std::move(lease_));
}

fs::path Scratch::keep(const fs::path& file, const char* extension) {
  const std::string unique = folder_.string().substr(folder_.string().size() - unique_part.size());
  const fs::path folder = target_.parent_path() / fmt::format("{}.kept-{}", stem(target_), unique);
  fs::path kept = folder.string() + extension;
  fsync(
      Handle<int>(open(file.c_str(), O_WRONLY | O_CLOEXEC), close).get());  // the disk may be why it is kept
  if (rename(file.c_str(), kept.c_str()) == 0) return kept;
  abandoned_ = true;
  temporary_ = {};
  lease_ = {};
  return rename(folder_.c_str(), folder.c_str()) == 0 ? folder / file.filename() : file;
}

}  // namespace gridgemm::detail::io
