#include "io/formats/foreign_target.hpp"

#include <algorithm>
#include <array>

#include "io/formats/format_detection.hpp"
#include "io/formats/producer.hpp"
#include "io/naming.hpp"

namespace gridgemm::detail::io {
namespace {

std::string extension_of(const fs::path& path) { return lower_case(path.extension()); }

const char* foreign_producer(hid_t file, const fs::path& path) {
  if (is_julia_header(header_of(path))) return "Julia";
  for (const std::string& member : list_members(file, "/")) {
    if (find_entry(file, "/" + member) == Entry::group &&
        is_octave_variable(own(H5Gopen2(file, member.c_str(), H5P_DEFAULT)).get()))
      return "Octave";
  }
  return nullptr;
}

}  // namespace

bool is_for_matlab(const fs::path& typed) {
  const fs::path file = resolve_target(typed);
  return extension_of(typed) == ".mat" || extension_of(file) == ".mat" || is_matlab_header(header_of(file));
}

bool is_for_netcdf(const fs::path& typed, const fs::path& resolved) {
  return std::ranges::any_of(
      std::array{extension_of(typed), extension_of(resolved)},
      [](const std::string& extension) { return extension == ".nc" || extension == ".nc4"; });
}

void check_extension(const fs::path& typed, const fs::path& resolved) {
  constexpr std::array others{".npy",         ".npz",  ".csv",   ".tsv",  ".txt",    ".json",
                              ".mtx",         ".pt",   ".pth",   ".pkl",  ".pickle", ".parquet",
                              ".safetensors", ".rds",  ".rdata", ".xlsx", ".zarr",   ".tif",
                              ".tiff",        ".fits", ".gz",    ".zip",  ".rda",    ".feather",
                              ".arrow",       ".xls",  ".keras", ".onnx", ".toml"};
  for (const std::string& extension : {extension_of(typed), extension_of(resolved)}) {
    if (std::ranges::count(others, extension) > 0)
      throw bad_input("gridgemm writes HDF5, and not {} files; name the output .h5, .mat, .nc or .npy",
                      extension);
    if (extension != ".jld" && extension != ".jld2") continue;
    throw bad_input(
        "gridgemm does not write Julia's {} format; write a .mat file for MAT.jl, or a .h5 file with "
        "--column-major for HDF5.jl",
        extension);
  }
}

void check_matlab_target(const Target& target) {
  const std::string header = header_of(target.file);
  if (header.empty() || is_matlab_header(header) == target.matlab) return;
  if (!target.matlab) throw bad_input("has become a MATLAB file, and the result was not made for one");
  throw bad_input(
      "the file exists and is {}, so nothing can be added to it; save it again with -v7.3, remove it, or "
      "choose another name",
      header.starts_with("MATLAB") ? "in a MATLAB format older than v7.3" : "not in MATLAB's v7.3 format");
}

bool replaces_foreign_file(hid_t file, const Target& target) {
  const char* producer = target.matlab ? nullptr : foreign_producer(file, target.file);
  if (producer == nullptr) return false;
  const auto goes = [&](const std::string& member) {
    return "/" + member == target.dataset ||
           (is_julias_own("/" + member) && producer == std::string_view("Julia"));
  };
  const bool alone = std::ranges::all_of(list_members(file, "/"), goes);
  if (alone && target.overwrite) return true;
  throw bad_input(
      "{} saved the file, and would misread what gridgemm added; write to another, such as a .mat file{}",
      producer, with_option_names(alone ? ", or pass --overwrite to replace all of it" : ""));
}

}  // namespace gridgemm::detail::io
