#include "io/file_watch.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "core/error.hpp"

namespace gridgemm::detail::io {
namespace {

/// NFS answers from a cache that may be a minute old. Asking its server takes too long for each small read.
constexpr double seconds_between_refreshes = 0.02;

FileVersion version_at(int descriptor, const char* name) {
  struct stat status {};
  if (fstatat(descriptor, name, &status, AT_EMPTY_PATH) != 0) return {};
  return {Index(status.st_ino), status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

}  // namespace

FileVersion version_of(const std::filesystem::path& path) { return version_at(AT_FDCWD, path.c_str()); }

FileWatch::FileWatch(std::filesystem::path path, int descriptor)
    : path_(std::move(path)), descriptor_(descriptor), first_(version(descriptor)) {}

FileWatch::FileWatch(std::filesystem::path path) : FileWatch(std::move(path), AT_FDCWD) {}

FileVersion FileWatch::version(int descriptor) const {
  const char* const name = descriptor == AT_FDCWD ? path_.c_str() : "";
  if (since_refresh_.seconds() > seconds_between_refreshes) {
    struct statx refreshed {};
    statx(descriptor, name, AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE | STATX_MTIME, &refreshed);
    since_refresh_ = {};
  }
  return version_at(descriptor, name);
}

void FileWatch::expect_unchanged() const {
  const FileVersion now = version(descriptor_);
  if (now == first_) return;
  throw bad_input("{} was {} while it was being read; run again once nothing else is writing it",
                  path_.string(), now == FileVersion{} ? "removed" : "changed");
}

bool FileWatch::stale() const { return version(AT_FDCWD) != first_; }

}  // namespace gridgemm::detail::io
