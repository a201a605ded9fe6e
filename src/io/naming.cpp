#include "io/naming.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <sstream>

#include "core/error.hpp"

namespace gridgemm::detail::io {
namespace {

namespace fs = std::filesystem;
constexpr auto nowhere = std::string::npos;

bool has_hdf5_extension(const std::string& path) {
  constexpr std::array extensions{".h5", ".hdf5", ".hdf", ".he5", ".mat", ".nc"};
  return std::ranges::any_of(extensions, [&](const char* extension) { return path.ends_with(extension); });
}

/// Where the file's name ends.
std::size_t find_separator(const std::string& name) {
  std::error_code absent;
  if (fs::exists(name, absent)) return nowhere;

  std::vector<std::size_t> colons;  // those after the last folder that exists
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (name[i] == ':') colons.push_back(i);
    if (name[i] == '/' && fs::is_directory(name.substr(0, i), absent)) colons.clear();
  }
  for (auto colon = colons.rbegin(); colon != colons.rend(); ++colon) {
    if (fs::is_regular_file(name.substr(0, *colon), absent)) return *colon;
  }
  for (const std::size_t colon : colons) {
    if (has_hdf5_extension(name.substr(0, colon))) return colon;
  }
  return colons.empty() || has_hdf5_extension(name) ? nowhere : colons.back();
}

std::string absolute_dataset(const std::string& typed) {
  std::string path;
  std::istringstream parts(typed);
  for (std::string part; std::getline(parts, part, '/');) {
    if (!part.empty() && part != ".") path += "/" + part;
  }
  return path.empty() && !typed.empty() ? "/" : path;
}

}  // namespace

MatrixName split_name(const std::string& name) {
  const std::size_t colon = find_separator(name);
  if (name.empty() || colon == 0) throw bad_input("'{}' names no file; a matrix is FILE[:DATASET]", name);
  return {name.substr(0, colon), colon == nowhere ? "" : absolute_dataset(name.substr(colon + 1))};
}

MatrixName output_name(const std::string& name) {
  MatrixName parts = split_name(name);
  if (parts.dataset.empty()) parts.dataset = "/C";
  return parts;
}

std::string member_path(const std::string& group, const std::string& member) {
  return member.empty() || group == "/" ? group + member : group + "/" + member;
}

std::vector<std::string> path_steps(const std::string& dataset) {
  std::vector<std::string> steps;
  for (std::size_t end = 0; end != nowhere;) {
    end = dataset.find('/', end + 1);
    steps.push_back(dataset.substr(0, end));
  }
  return steps;
}

}  // namespace gridgemm::detail::io
