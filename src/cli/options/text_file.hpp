#pragma once

#include <string>
#include <string_view>

// The small text files that options name. Messages start with `option`, such as "--report".

namespace gridgemm::detail {

/// Throws bad input, also for a file of over 1 MiB.
std::string read_text(std::string_view option, const std::string& path);

/// Throws bad input if the file cannot be written, or holds something other than text. Changes nothing.
void check_writable(std::string_view option, const std::string& path);

void write_text(std::string_view option, const std::string& path, const std::string& text,
                bool append = false);

}  // namespace gridgemm::detail
