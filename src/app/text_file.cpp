#include "app/text_file.hpp"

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

}  // namespace

std::string read_text(std::string_view option, const std::string& path) {
  std::string text(MiB, '\0');
  std::ifstream file(path, std::ios::binary);
  if (file.read(text.data(), MiB)) throw bad_input("{}: {} is too large to be a config file", option, path);
  if (!file.eof()) throw bad_input("{}: cannot read {}: {}", option, path, std::strerror(errno));
  text.resize(file.gcount());
  return text;
}

void check_writable(std::string_view option, const std::string& path) {
  if (const int reason = probe(path); reason != 0) {
    throw bad_input("{}: cannot write {}: {}", option, path, std::strerror(reason));
  }
}

void write_text(std::string_view option, const std::string& path, const std::string& text, bool append) {
  std::ofstream file(path, append ? std::ios::app : std::ios::trunc);
  file << text;
  file.close();
  if (!file) throw failure("{}: cannot write {}: {}", option, path, std::strerror(errno));
}

}  // namespace gridgemm::detail
