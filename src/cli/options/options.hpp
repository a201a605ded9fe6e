#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/options/settings.hpp"

// The commands and their options, each declared once. Flags, help and config keys all come from here.

namespace gridgemm::detail {

struct CommandSpec {
  Command command;
  std::string_view name;
  std::string_view usage;  ///< what must follow the name
  std::string_view help;
  std::string_view examples;
};

enum class Form {
  value,
  path,    ///< in a config file, relative to that file
  toggle,  ///< a bare flag; its text is "true" or "false"
  list,    ///< values add up, from a repeated flag or from an array
  counts,  ///< values add up from an array, but the last of a repeated flag counts
  paths,   ///< a list of paths
};

constexpr bool is_path(Form form) { return form == Form::path || form == Form::paths; }
constexpr bool is_list(Form form) {
  return form == Form::list || form == Form::counts || form == Form::paths;
}

enum class Need { optional, required, positional };

struct OptionSpec {
  std::string_view key;  ///< in a config file, and after "--"
  std::string_view placeholder;
  Form form;
  std::vector<Command> commands;
  std::string_view help;
  void (*set)(Settings&, const std::string&);  ///< throws bad input
  Need need = Need::optional;
  std::string_view short_flag;
  std::string_view also_replaces;  ///< a key of the config file that gives way to this flag, besides its own
  std::string_view subject;        ///< its heading in the help

  /// As a command line shows it: "--tile", or "A".
  [[nodiscard]] std::string label() const;
};

/// The one option that a config file cannot hold.
inline constexpr std::string_view config_key = "config";

std::span<const CommandSpec> command_specs();
const CommandSpec& spec_of(Command command);

/// In the order of the help, and of the positional arguments.
std::vector<const OptionSpec*> options_of(Command command);

}  // namespace gridgemm::detail
