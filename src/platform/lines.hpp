#pragma once

#include <sstream>

#include "platform/communicator.hpp"

namespace gridgemm::detail {

/// Texts without line breaks.
using Lines = std::vector<std::string>;

/// Each rank's lines. Collective.
inline std::vector<Lines> gather_lines(const Communicator& comm, const Lines& mine) {
  std::string text;
  for (const std::string& line : mine) text += line + '\n';
  std::vector<Lines> all;
  for (const std::string& theirs : comm.all_gather(text)) {
    std::istringstream stream(theirs);
    Lines& lines = all.emplace_back();
    for (std::string line; std::getline(stream, line);) lines.push_back(line);
  }
  return all;
}

}  // namespace gridgemm::detail
