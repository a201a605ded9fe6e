#pragma once

#include <string>
#include <string_view>

// The files of configs/machines are compiled into the program, so their names work wherever it is installed.

namespace gridgemm::detail {

/// Whether `name`, such as "cluster", means a shipped machine. A file at `path` wins over that.
bool means_shipped_machine(std::string_view name, const std::string& path);

/// The text of what --machine names. Throws bad input, which lists the shipped names.
std::string machine_text(const std::string& name);

}  // namespace gridgemm::detail
