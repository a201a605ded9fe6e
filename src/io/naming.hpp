#pragma once

#include <string>
#include <vector>

namespace gridgemm::detail::io {

/// Of a dataset in its file. An open object keeps all its groups open, and each is searched for markers.
constexpr int most_levels = 64;

struct MatrixName {
  std::string file;     ///< as it was typed
  std::string dataset;  ///< such as "/group/A"; empty when none was given

  [[nodiscard]] std::string text() const { return dataset.empty() ? file : file + ":" + dataset; }
};

/// Splits FILE[:DATASET], where either part may hold colons. It looks at the file system, so one rank calls
/// it.
MatrixName split_name(const std::string& name);

/// Whether an output to that file is a .npy array: it, or what it links to, has that extension.
bool is_for_npy(const std::string& file);

/// As split_name() for an output, which is C unless it is named. A .npy output has no dataset.
MatrixName output_name(const std::string& name);

/// "/a/b" for "/a" and "b"; `group` itself if `member` is empty.
std::string member_path(const std::string& group, const std::string& member);

/// "/a" and "/a/b" for "/a/b".
std::vector<std::string> path_steps(const std::string& dataset);

/// "a" and "b" for "/a/b", "a//b" or "./a/b".
std::vector<std::string> path_names(const std::string& path);

std::string lower_case(std::string text);

/// The first twenty with commas between, and how many more there are.
std::string first_few(std::vector<std::string> names);

/// With \xNN for each byte of a control character, and for each that is not UTF-8.
std::string printable(const std::string& text);

}  // namespace gridgemm::detail::io
