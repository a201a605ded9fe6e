#include "io/commit/amend.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "io/commit/scratch.hpp"

namespace gridgemm::detail::io {
namespace {

/// Of each end of the file. The metadata that changes lies there, before the values and after them.
constexpr Index end_bytes = 128 * KiB;
constexpr Index attribute_bytes = 64 * KiB;

fs::path beside(const fs::path& result, const char* extension) {
  return fs::path(result).replace_extension(extension);
}

/// The file's length, and then its two ends.
std::string undo_log(const fs::path& result) {
  const auto size = Index(fs::file_size(result));
  const Index each = std::min(size, end_bytes);
  std::string log(sizeof size + 2 * each, '\0');
  std::memcpy(log.data(), &size, sizeof size);
  std::ifstream file(result, std::ios::binary);
  file.read(&log[sizeof size], each).seekg(size - each).read(&log[sizeof size + each], each);
  check_posix(file ? 0 : -1, "read " + result.string());
  return log;
}

void undo(const fs::path& result, const std::string& log) {
  Index size = 0;
  std::memcpy(&size, log.data(), std::min(sizeof size, log.size()));
  const Index each = std::min(size, end_bytes);
  if (size <= 0 || log.size() != sizeof size + 2 * each) return;
  check_posix(truncate(result.c_str(), size), "restore " + result.string());
  std::fstream file(result);
  file.write(&log[sizeof size], each).seekp(size - each).write(&log[sizeof size + each], each);
  file.close();
  check_posix(file ? 0 : -1, "restore " + result.string());
}

}  // namespace

void set_aside_for_amending(const fs::path& result, Index bytes) {
  std::ofstream spare(beside(result, ".spare"));
  spare << std::string(2 * std::min(bytes, end_bytes) + 2 * attribute_bytes, '\0') << std::flush;
  check_posix(spare ? 0 : -1, "reserve disk space for the attributes");
}

void amend(const fs::path& result, bool survive_kill, const std::function<void(hid_t file)>& edit) {
  std::error_code ignored;
  fs::remove(beside(result, ".spare"), ignored);
  const std::string log = undo_log(result);
  if (survive_kill) replace_durably(beside(result, ".undo"), log);
  try {
    Id file = open_to_write(result);
    edit(file.get());
    close_file(std::move(file));
  } catch (const Error&) {
    undo(result, log);
    throw;
  }
}

void undo_amendments(const fs::path& result) {
  const fs::path log = beside(result, ".undo");
  if (fs::exists(log) && fs::exists(result)) {
    undo(result, read_whole(log));
    sync_file(result);
  }
  if (fs::remove(log)) sync_folder(result.parent_path());
}

}  // namespace gridgemm::detail::io
