#include "io/formats/matlab_output.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

#include "io/commit/scratch.hpp"
#include "io/dataset/element.hpp"
#include "io/dataset/selection.hpp"
#include "io/formats/marks.hpp"

namespace gridgemm::detail::io {
namespace {

// As MATLAB writes it: said to end in a null, for which there is no room.
void set_class(hid_t file, const std::string& path, const std::string& name) {
  const Id text = own(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(text.get(), name.size()));
  set_attribute(file, path, "MATLAB_class", text.get(), name.data());
}

}  // namespace

void write_matlab_header(const fs::path& path) {
  constexpr std::size_t text_bytes = 116;
  constexpr std::array<std::uint16_t, 2> version_and_byte_order{0x0200, 'M' << 8 | 'I'};
  std::string header =
      fmt::format("MATLAB 7.3 MAT-file, Platform: gridgemm, Created on: {:%a %b %e %T %Y} HDF5 schema 1.00 .",
                  fmt::gmtime(std::time(nullptr)));
  header.resize(text_bytes, ' ');
  header.resize(128, '\0');
  std::memcpy(&header[124], version_and_byte_order.data(), sizeof version_and_byte_order);
  std::fstream file(path);
  file << header;
  file.close();
  check_posix(file ? 0 : -1, "write MATLAB's header");
}

void require_matlab_name(const std::string& name) {
  constexpr std::size_t longest = 63;
  constexpr std::array keywords{"break",  "case",   "catch",     "classdef", "continue",
                                "else",   "elseif", "end",       "for",      "function",
                                "global", "if",     "otherwise", "parfor",   "persistent",
                                "return", "spmd",   "switch",    "try",      "while"};
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  const auto may_follow = [&](char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '_'; };
  if (name.size() <= longest && is_letter(name[0]) && std::ranges::all_of(name, may_follow) &&
      std::ranges::find(keywords, name) == keywords.end()) {
    return;
  }
  throw bad_input(
      "MATLAB cannot load '{}': a name is a letter, then up to {} letters, digits or underscores, and no "
      "keyword; choose another, or write to a .h5 file",
      name, longest - 1);
}

void create_matlab_struct(hid_t file, const std::string& path, std::vector<std::string> fields) {
  own(H5Gcreate2(file, path.c_str(), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
  set_class(file, path, "struct");

  // Without this list libmatio finds only the first field. More names would not fit an attribute's 64 KiB.
  constexpr std::size_t most_listed = 4000;
  if (fields.size() > most_listed) return;
  std::vector<hvl_t> names;
  names.reserve(fields.size());
  for (std::string& field : fields) names.push_back({field.size(), field.data()});
  set_attribute(file, path, "MATLAB_fields", own(H5Tvlen_create(H5T_C_S1)).get(), names.data(),
                {std::ssize(names)});
}

void create_matlab_array(hid_t file, const std::string& path, const Extents& extents, Type type,
                         hid_t creation) {
  if (extents.size() < 2) throw failure("MATLAB has no array that is {}", format_extents(extents));
  // Links with UTF-8 names would change the root group to a newer format than MATLAB writes.
  const auto create = [&](hid_t element, const Extents& shape) {
    return own(
        H5Dcreate2(file, path.c_str(), element, space_of(shape).get(), H5P_DEFAULT, creation, H5P_DEFAULT));
  };
  if (std::ranges::count(extents, 0) == 0) {
    create(stored_type(type, true).get(), extents);
  } else {
    const std::vector<std::uint64_t> dimensions(extents.rbegin(), extents.rend());
    check(H5Dwrite(create(H5T_NATIVE_UINT64, {std::ssize(extents)}).get(), H5T_NATIVE_UINT64, H5S_ALL,
                   H5S_ALL, H5P_DEFAULT, dimensions.data()));
    const std::uint8_t yes = 1;
    set_attribute(file, path, "MATLAB_empty", H5T_NATIVE_UINT8, &yes);
  }
  set_class(file, path, is_double(type) ? "double" : "single");
}

}  // namespace gridgemm::detail::io
