// Preloaded into the program, this makes the file system behave as BeeGFS does with its default settings:
// a lock keeps out no other node, no file moves between folders while it is open, and neither does a hard
// link. Each process counts as a node of its own to the locks. NODE, if it is set, is its host's name.

#include <dlfcn.h>
#include <fcntl.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

namespace {

namespace fs = std::filesystem;

template <class... Arguments>
int pass_on(const char* call, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(RTLD_NEXT, call))(arguments...);
}

int fail(int error) {
  errno = error;
  return -1;
}

bool same_folder(const char* from, const char* to) {
  return fs::absolute(from).parent_path() == fs::absolute(to).parent_path();
}

bool is_open(const char* file) {
  std::error_code gone;
  const fs::path path = fs::weakly_canonical(file, gone);
  for (const auto& process : fs::directory_iterator("/proc")) {
    for (fs::directory_iterator each(process.path() / "fd", gone), end; each != end; each.increment(gone)) {
      if (fs::read_symlink(each->path(), gone) == path) return true;
    }
  }
  return false;
}

int control(const char* call, int file, int command, void* argument) {
  const bool locks =
      command == F_SETLK || command == F_SETLKW || command == F_OFD_SETLK || command == F_OFD_SETLKW;
  return locks ? 0 : pass_on(call, file, command, argument);
}

}  // namespace

// Each has a name of its own, which the label replaces, so that it need not match a header's declaration.
#define REPLACE(call, parameters)                \
  int replaced_##call parameters __asm__(#call); \
  int replaced_##call parameters

#pragma GCC visibility push(default)

REPLACE(flock, (int /*file*/, int /*operation*/)) { return 0; }
REPLACE(fcntl, (int file, int command, void* argument)) { return control("fcntl", file, command, argument); }
REPLACE(fcntl64, (int file, int command, void* argument)) {
  return control("fcntl64", file, command, argument);
}

REPLACE(rename, (const char* from, const char* to)) {
  return !same_folder(from, to) && is_open(from) ? fail(EBUSY) : pass_on("rename", from, to);
}

REPLACE(renameat2, (int /*at*/, const char* from, int /*to_at*/, const char* to, unsigned flags)) {
  return flags != 0 ? fail(EINVAL) : replaced_rename(from, to);
}

REPLACE(link, (const char* from, const char* to)) {
  return same_folder(from, to) ? pass_on("link", from, to) : fail(EPERM);
}

REPLACE(gethostname, (char* name, std::size_t room)) {
  const char* node = std::getenv("NODE");  // NOLINT(concurrency-mt-unsafe)
  if (node == nullptr) return pass_on("gethostname", name, room);
  std::snprintf(name, room, "%s", node);
  return 0;
}

#pragma GCC visibility pop
