#include "io/naming.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <climits>
#include <filesystem>
#include <sstream>

#include "core/error.hpp"

namespace gridgemm::detail::io {
namespace {

namespace fs = std::filesystem;

bool has_hdf5_extension(std::string path) {
  constexpr std::array extensions{".h5", ".hdf5", ".hdf", ".he5", ".mat", ".nc", ".nc4", ".jld", ".jld2"};
  path = lower_case(path);
  return std::ranges::any_of(extensions, [&](const char* extension) { return path.ends_with(extension); });
}

bool has_npy_extension(const std::string& path) { return lower_case(path).ends_with(".npy"); }

/// Where the file's name ends.
std::size_t find_separator(const std::string& name) {
  std::error_code absent;
  if (fs::exists(name, absent)) return std::string::npos;

  std::vector<std::size_t> colons;  // those after the last folder that exists
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (name[i] == ':') colons.push_back(i);
    if (name[i] == '/' && i < PATH_MAX && fs::is_directory(name.substr(0, i), absent)) colons.clear();
  }
  for (auto colon = colons.rbegin(); colon != colons.rend(); ++colon) {
    if (fs::is_regular_file(name.substr(0, *colon), absent)) return *colon;
  }
  for (const std::size_t colon : colons) {
    if (has_hdf5_extension(name.substr(0, colon))) return colon;
  }
  return colons.empty() || has_hdf5_extension(name) || has_npy_extension(name) ? std::string::npos
                                                                               : colons.back();
}

std::string absolute_dataset(const std::string& typed) {
  std::string path;
  for (const std::string& name : path_names(typed)) path += "/" + name;
  return path.empty() && !typed.empty() ? "/" : path;
}

/// The length of the character that starts `text`; 0 if it is malformed, or would steer a terminal.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const auto length = std::size_t(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  constexpr std::array<char32_t, 3> least{0xa0, 0x800, 0x10000};
  const bool valid = code >= least.at(length - 2) && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return valid && !reorders ? length : 0;
}

}  // namespace

MatrixName split_name(const std::string& name) {
  const std::size_t colon = find_separator(name);
  if (name.empty() || colon == 0) throw bad_input("'{}' names no file; a matrix is FILE[:DATASET]", name);
  return {name.substr(0, colon), colon == std::string::npos ? "" : absolute_dataset(name.substr(colon + 1))};
}

bool is_for_npy(const std::string& file) {
  std::error_code absent;
  return has_npy_extension(file) || has_npy_extension(fs::canonical(file, absent));
}

MatrixName output_name(const std::string& name) {
  MatrixName parts = split_name(name);
  if (!is_for_npy(parts.file)) return {parts.file, parts.dataset.empty() ? "/C" : parts.dataset};
  if (!parts.dataset.empty()) {
    throw bad_input("{}: a .npy file holds one array, which has no name; leave out {}", printable(name),
                    printable(name.substr(parts.file.size())));
  }
  return parts;
}

std::string member_path(const std::string& group, const std::string& member) {
  return member.empty() || group == "/" ? group + member : group + "/" + member;
}

std::vector<std::string> path_steps(const std::string& dataset) {
  std::vector<std::string> steps;
  for (std::size_t end = 0; end != std::string::npos;) {
    end = dataset.find('/', end + 1);
    steps.push_back(dataset.substr(0, end));
  }
  return steps;
}

std::vector<std::string> path_names(const std::string& path) {
  std::vector<std::string> names;
  std::istringstream parts(path);
  for (std::string part; std::getline(parts, part, '/');) {
    if (!part.empty() && part != ".") names.push_back(part);
  }
  return names;
}

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return char(std::tolower(letter)); });
  return text;
}

std::string first_few(std::vector<std::string> names) {
  constexpr std::size_t most = 20;
  const std::string rest = names.size() > most ? fmt::format(" and {} more", names.size() - most) : "";
  names.resize(std::min(names.size(), most));
  return fmt::format("{}{}", fmt::join(names, ", "), rest);
}

std::string printable(const std::string& text) {
  std::string shown;
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t length = printable_length(rest);
    shown += length > 0 ? std::string(rest.substr(0, length))
                        : fmt::format("\\x{:02x}", static_cast<unsigned char>(rest[0]));
    rest.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return shown;
}

}  // namespace gridgemm::detail::io
