#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/options/settings.hpp"

namespace gridgemm::detail {

/// One value of a TOML text. Its names are in lower case and have dashes, however the text spells them.
struct Entry {
  std::string table;  ///< empty at the top
  std::string key;
  std::string text;    ///< as it would be typed after a flag
  std::string origin;  ///< for messages: "node.toml:3: memory"
};

/// The values at the top of a TOML text and in its tables. `file` names it in messages.
std::vector<Entry> parse_entries(const std::string& text, const std::string& file);

/// The assignments in a TOML text. `path` names it in messages and anchors its relative paths.
std::vector<Assignment> parse_config(const std::string& text, const std::filesystem::path& path,
                                     Command command);

}  // namespace gridgemm::detail
