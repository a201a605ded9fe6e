// Preloaded into the program, this makes the current folder and all below it a file system without locks:
// flock, and fcntl's locking commands, fail there with the errno in NO_LOCKS_ERRNO. The default is ENOLCK, as
// on NFS without lockd. NERSC's home and project file systems give 524, and Lustre without `flock` ENOSYS.

#include <dlfcn.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

namespace fs = std::filesystem;

/// Sets errno if it does.
bool refuses(int descriptor) {
  std::error_code ignored;
  const fs::path file = fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored);
  if (!file.native().starts_with((fs::current_path(ignored) / "").native())) return false;
  const char* const number = std::getenv("NO_LOCKS_ERRNO");  // NOLINT(concurrency-mt-unsafe)
  errno = number != nullptr ? std::stoi(number) : ENOLCK;
  return true;
}

int control(const char* call, int descriptor, int command, void* argument) {
  constexpr std::array locking{F_GETLK, F_SETLK, F_SETLKW, F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW};
  if (std::ranges::count(locking, command) > 0 && refuses(descriptor)) return -1;
  return reinterpret_cast<int (*)(int, int, ...)>(dlsym(RTLD_NEXT, call))(descriptor, command, argument);
}

}  // namespace

#pragma GCC visibility push(default)

// Each has a name of its own, which the label replaces, so that it need not match a header's declaration.
int lock_file(int descriptor, int operation) __asm__("flock");
int control_file(int descriptor, int command, void* argument) __asm__("fcntl");
int control_large_file(int descriptor, int command, void* argument) __asm__("fcntl64");

int lock_file(int descriptor, int operation) {
  if (refuses(descriptor)) return -1;
  return reinterpret_cast<int (*)(int, int)>(dlsym(RTLD_NEXT, "flock"))(descriptor, operation);
}

int control_file(int descriptor, int command, void* argument) {
  return control("fcntl", descriptor, command, argument);
}

int control_large_file(int descriptor, int command, void* argument) {
  return control("fcntl64", descriptor, command, argument);
}

#pragma GCC visibility pop
