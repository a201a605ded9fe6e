#pragma once

#include <string>
#include <vector>

#include "cli/options/settings.hpp"

namespace gridgemm::detail {

/// A command line, split into options whose values are not yet interpreted.
struct CommandLine {
  std::vector<std::string> arguments;
  std::string answer;  ///< when not empty, the help or version to print, and there is nothing to run
  std::string error;   ///< when not empty, what is wrong; it waits for MPI so that only one rank prints it
  Command command = Command::info;
  std::vector<Assignment> flags;
  std::string config;  ///< the file that --config names, if any
};

/// `arguments` starts with the program's name. Needs no MPI.
CommandLine parse_command_line(const std::vector<std::string>& arguments);

}  // namespace gridgemm::detail
