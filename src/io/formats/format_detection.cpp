#include "io/formats/format_detection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <optional>
#include <sstream>
#include <vector>

#include "io/naming.hpp"

namespace gridgemm::detail::io {
namespace {

namespace fs = std::filesystem;
constexpr std::size_t sample_bytes = 1 << 20;

std::string read_sample(const fs::path& path) {
  std::string sample(sample_bytes, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(sample.data(), std::ssize(sample));
  sample.resize(file.gcount());
  return sample;
}

/// One word for the shell, with no control character in it.
std::string shell_word(const std::string& text) {
  const bool plain = printable(text) == text;
  std::string word;
  for (const char letter : text) {
    if (letter == '\'') {
      word += plain ? R"('\'')" : R"(\')";
    } else {
      word.append(letter == '\\' && !plain ? 2 : 1, letter);
    }
  }
  return fmt::format("{}'{}'", plain ? "" : "$", printable(word));
}

/// The file, and a new one beside it.
std::string from_and_to(const fs::path& path, const char* extension) {
  fs::path target = fs::path(path).replace_extension(extension);
  std::error_code absent;
  while (fs::exists(target, absent)) target += extension;
  return shell_word(path) + " " + shell_word(target);
}

/// The names are arguments, so that nothing in them is ever taken for Python.
std::string convert_with_h5py(const fs::path& path, const std::string& action) {
  return fmt::format(
      R"(convert it with: python3 -c 'import sys, h5py, numpy; h5py.File(sys.argv[2], "x"){}' {})", action,
      from_and_to(path, ".h5"));
}

/// It has no signature, but starts with a variable: its type, rows, columns, complexity, and name.
bool is_version_4_mat(std::string sample) {
  std::array<std::uint32_t, 5> words{};
  if (sample.size() < sizeof words + 64) sample.resize(sizeof words + 64, '\1');
  for (int byte_order = 0; byte_order < 2; ++byte_order) {
    std::memcpy(words.data(), sample.data(), sizeof words);
    const auto [type, rows, cols, complex, name_bytes] = words;
    if (type < 2000 && type % 1000 <= 52 && complex <= 1 && name_bytes >= 2 && name_bytes <= 64 &&
        sample.find('\0', sizeof words) == sizeof words + name_bytes - 1) {
      return true;
    }
    for (std::size_t at = 0; at < sizeof words; at += 4) std::reverse(&sample[at], &sample[at + 4]);
  }
  return false;
}

/// A space stands for any run of white space.
std::vector<std::string> split_fields(const std::string& line, char delimiter) {
  std::vector<std::string> fields;
  std::istringstream stream(line);
  for (std::string field; delimiter == ' ' ? stream >> field : std::getline(stream, field, delimiter);) {
    std::erase_if(field, [](char letter) { return letter == '"' || letter == '\r'; });
    fields.push_back(field);
  }
  return fields;
}

bool is_number(std::string field) {
  std::ranges::replace(field, ',', '.');
  char* end = nullptr;
  std::strtod(field.c_str(), &end);
  return end != field.c_str() && field.find_first_not_of(' ', end - field.c_str()) == std::string::npos;
}

/// The call of NumPy that reads the text, if its first lines are those of a table of numbers.
std::optional<std::string> table_reader(std::string sample) {
  if (sample.find('\0') != std::string::npos) return std::nullopt;
  if (sample.size() == sample_bytes) sample.resize(sample.find_last_of(",;\t \n") + 1);
  if (sample.starts_with("\xEF\xBB\xBF")) sample.erase(0, 3);
  std::vector<std::string> lines;
  int heading_ends = 0;
  std::istringstream text(sample);
  for (std::string line; lines.size() < 2 && std::getline(text, line);) {
    if (lines.empty()) ++heading_ends;
    if (!line.starts_with('#') && line.find_first_not_of(" \t\r") != std::string::npos) lines.push_back(line);
  }
  if (lines.empty()) return std::nullopt;

  const std::string& row = lines.back();
  const std::string_view delimiters = ";\t,";
  const auto used =
      std::ranges::find_if(delimiters, [&](char letter) { return row.find(letter) != std::string::npos; });
  const char delimiter = used == delimiters.end() ? ' ' : *used;
  const auto first = split_fields(lines.front(), delimiter);
  const auto values = split_fields(row, delimiter);
  if (first.empty() || values.empty()) return std::nullopt;
  // pandas and R write the rows' labels under an empty heading.
  const bool labels = lines.size() == 2 && first[0].empty() && values.size() > 1;
  if (!std::all_of(values.begin() + int{labels}, values.end(), is_number)) return std::nullopt;

  std::string call = R"(numpy.loadtxt(sys.argv[1], ndmin=2, encoding="utf-8-sig")";
  if (delimiter != ' ')
    call += fmt::format(R"(, delimiter="{}")", delimiter == '\t' ? R"(\t)" : std::string{delimiter});
  if (!std::ranges::all_of(first, is_number)) call += fmt::format(", skiprows={}", heading_ends);
  if (labels) call += fmt::format(", usecols=range(1, {})", first.size());
  if (row.find('"') != std::string::npos) call += ", quotechar=chr(34)";
  if (delimiter == ';') call += R"(, converters=lambda x: float(x.replace(",", ".")))";
  return call + ")";
}

/// What follows "is not an HDF5 file".
std::string identify(const fs::path& path, const std::string& sample) {
  const auto starts = [&](std::string_view magic) { return sample.starts_with(magic); };
  const std::string save_again = "load it, and save it with -v7.3 in MATLAB or with -hdf5 in Octave";
  if (sample.empty()) return ": it is empty; write or copy it again";
  if (starts("MATLAB 5.0")) return " but a v5, v6 or v7 MAT-file; " + save_again;
  if (is_version_4_mat(sample)) return " but a v4 MAT-file; " + save_again;
  if (starts("# Created by Octave") || starts("# name: ") || starts("Octave-1-"))
    return " but in Octave's own text or binary format; load it, and save it with save -hdf5";
  if (starts("\x93NUMPY"))
    return " but NumPy's .npy; " + convert_with_h5py(path, R"(["A"] = numpy.load(sys.argv[1], "r"))");
  if (starts("PK\3\4") && sample.find(".npy") < 512)
    return " but NumPy's .npz; " + convert_with_h5py(path, ".update(numpy.load(sys.argv[1]))");
  if (starts("CDF\1") || starts("CDF\2") || starts("CDF\5"))
    return " but classic netCDF (netCDF-3); convert it with: nccopy -k nc4 " + from_and_to(path, ".nc");
  if (starts("\x0e\3\x13\1")) return " but HDF4; convert it with: h4toh5 " + from_and_to(path, ".h5");
  if (starts("\x1f\x8b") || starts("PK\3\4")) return " but a gzip or zip archive; unpack it first";
  if (const auto reader = table_reader(sample))
    return " but a table in text, such as CSV; " + convert_with_h5py(path, R"(["A"] = )" + *reader);
  return "; save the matrix with h5py, or with -v7.3 in MATLAB";
}

}  // namespace

bool is_matlab_header(const std::string& start) {
  return start.starts_with("MATLAB 7") ||
         (start.size() >= 128 && start.substr(124, 4) == std::string_view("\0\2IM", 4));
}

bool is_julia_header(const std::string& start) {
  return start.starts_with("Julia data file") || start.starts_with("HDF5-based Julia");
}

std::string describe_foreign(const fs::path& path) {
  const std::string sample = read_sample(path);
  if (sample.starts_with("\x89HDF") || is_matlab_header(sample) || is_julia_header(sample))
    return "the file is damaged or truncated (its HDF5 signature is not whole); write or copy it again";
  return "is not an HDF5 file" + identify(path, sample);
}

}  // namespace gridgemm::detail::io
