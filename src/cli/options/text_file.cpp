#include "cli/options/text_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "core/error.hpp"
#include "core/index.hpp"

namespace gridgemm::detail {
namespace {

/// 0 if the file can be written, and otherwise the reason as an errno.
int probe(const std::string& path) {
  if (const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0600); file >= 0) {
    close(file);
    unlink(path.c_str());
    return 0;
  }
  if (errno != EEXIST || access(path.c_str(), W_OK) != 0) return errno;
  return std::filesystem::is_directory(path) ? EISDIR : 0;
}

/// HDF5, and any other format that holds matrices in binary, has a zero byte early on.
void require_no_data(std::string_view option, const std::string& path) {
  std::error_code unknown;
  if (!std::filesystem::is_regular_file(path, unknown)) return;
  std::string start(MiB, ' ');
  std::ifstream(path, std::ios::binary).read(start.data(), MiB);
  if (start.find('\0') != std::string::npos)
    throw bad_input("{}: {} holds binary data, which would be lost; choose another name", option, path);
}

}  // namespace

std::string read_text(std::string_view option, const std::string& path) {
  std::string text(MiB + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  if (file.read(text.data(), std::ssize(text)))
    throw bad_input("{}: {} is over 1 MiB, the limit for a config or a machine file", option, path);
  if (!file.eof()) throw bad_input("{}: cannot read {}: {}", option, path, std::strerror(errno));
  text.resize(file.gcount());
  return text;
}

void check_writable(std::string_view option, const std::string& path) {
  if (const int reason = probe(path); reason != 0) {
    throw bad_input("{}: cannot write {}: {}", option, path, std::strerror(reason));
  }
  require_no_data(option, path);
}

void write_text(std::string_view option, const std::string& path, const std::string& text, bool append) {
  if (!append) require_no_data(option, path);
  std::ofstream file(path, append ? std::ios::app : std::ios::trunc);
  file << text;
  file.close();
  if (!file) throw failure("{}: cannot write {}: {}", option, path, std::strerror(errno));
}

}  // namespace gridgemm::detail
