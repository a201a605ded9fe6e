#include "io/formats/format_detection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

#include "core/error.hpp"
#include "io/naming.hpp"

namespace gridgemm::detail::io {
namespace {

namespace fs = std::filesystem;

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

/// What follows "is not an HDF5 file".
std::string identify(const fs::path& path, const std::string& sample) {
  const auto starts = [&](std::string_view magic) { return sample.starts_with(magic); };
  const std::string save_again = "load it, and save it with -v7.3 in MATLAB or with -hdf5 in Octave";
  if (sample.empty()) return ": it is empty; write or copy it again";
  if (starts("MATLAB 5.0")) return " but a v5, v6 or v7 MAT-file; " + save_again;
  if (is_version_4_mat(sample)) return " but a v4 MAT-file; " + save_again;
  if (starts("# Created by Octave") || starts("# name: ") || starts("Octave-1-"))
    return " but in Octave's own text or binary format; load it, and save it with save -hdf5";
  if (starts("\x93NUMPY")) return " but NumPy's .npy, which holds one array and nothing else";
  if (starts("PK\3\4") && sample.find(".npy") < 512)
    return " but NumPy's .npz, an archive; unzip its .npy files, or " +
           convert_with_h5py(path, ".update(numpy.load(sys.argv[1]))");
  if (starts("CDF\1") || starts("CDF\2") || starts("CDF\5"))
    return " but classic netCDF (netCDF-3); convert it with: nccopy -k nc4 " + from_and_to(path, ".nc");
  if (starts("\x0e\3\x13\1")) return " but HDF4; convert it with: h4toh5 " + from_and_to(path, ".h5");
  if (starts("\x1f\x8b") || starts("PK\3\4")) return " but a gzip or zip archive; unpack it first";
  if (sample.find('\0') == std::string::npos) {
    return " but text. If it is a table of numbers, adjust the delimiter and skiprows, and " +
           convert_with_h5py(
               path,
               R"(["A"] = numpy.loadtxt(sys.argv[1], delimiter=",", skiprows=0, ndmin=2, encoding="utf-8-sig"))");
  }
  return "; save the matrix with h5py, or with -v7.3 in MATLAB";
}

}  // namespace

std::string header_of(const fs::path& path, std::size_t bytes) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return "";
  std::string header(bytes, '\0');
  std::ifstream file(path);
  if (file.read(header.data(), std::ssize(header)).bad()) throw failure("cannot read the file's header");
  return header.substr(0, file.gcount());
}

bool is_matlab_header(const std::string& start) {
  return start.starts_with("MATLAB 7") ||
         (start.size() >= 128 && start.substr(124, 4) == std::string_view("\0\2IM", 4));
}

bool is_julia_header(const std::string& start) {
  return start.starts_with("Julia data file") || start.starts_with("HDF5-based Julia");
}

std::string describe_foreign(const fs::path& path) {
  const std::string sample = header_of(path, 4096);
  if (sample.starts_with("\x89HDF") || is_matlab_header(sample) || is_julia_header(sample))
    return "the file is damaged or truncated (its HDF5 signature is not whole); write or copy it again";
  return "is not an HDF5 file" + identify(path, sample);
}

}  // namespace gridgemm::detail::io
