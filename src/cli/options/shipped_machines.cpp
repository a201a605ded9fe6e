#include "cli/options/shipped_machines.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <map>
#include <vector>

#include "cli/options/text_file.hpp"
#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

const std::map<std::string_view, std::string_view>& texts_by_name() {
  static const std::map<std::string_view, std::string_view> texts{
#include <shipped_machines.inc>  // which CMake writes
  };
  return texts;
}

bool is_file(const std::string& path) {
  std::error_code unknown;
  return std::filesystem::exists(path, unknown) && !std::filesystem::is_directory(path, unknown);
}

}  // namespace

bool means_shipped_machine(std::string_view name, const std::string& path) {
  return texts_by_name().contains(name) && !is_file(path);
}

std::string machine_text(const std::string& name) {
  if (means_shipped_machine(name, name)) return std::string(texts_by_name().at(name));
  try {
    return read_text("--machine", name);
  } catch (const Error& error) {
    if (is_file(name)) throw;
    std::vector<std::string_view> names;
    for (const auto& [shipped, text] : texts_by_name()) names.push_back(shipped);
    throw bad_input("{}; the shipped machines are {}", error.what(), fmt::join(names, ", "));
  }
}

}  // namespace gridgemm::detail
