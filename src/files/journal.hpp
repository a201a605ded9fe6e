#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/index.hpp"

namespace gridgemm::detail {

/// What a checkpoint belongs to, and how far it has come. docs/restart.md gives the format.
struct Journal {
  using Facts = std::map<std::string, std::string>;

  struct Save {
    Index done = 0;           ///< lines of C, from the first
    std::string fingerprint;  ///< of those since the save before
  };

  std::string id;  ///< random; the finished output carries it too
  Facts options;
  Facts inputs;  ///< fingerprints
  std::vector<Save> saves;

  /// As much of a text as is whole; nothing if its first line is not. A later format is bad input.
  static std::optional<Journal> parse(const std::string& text);

  [[nodiscard]] std::string text() const;
};

}  // namespace gridgemm::detail
