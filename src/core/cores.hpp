#pragma once

#include <set>
#include <string>

namespace gridgemm::detail {

/// Hardware threads, by the operating system's numbers.
using Cores = std::set<int>;

/// As taskset writes them, such as "0-3,8".
std::string format_cores(const Cores& cores);

/// The reverse, for what format_cores wrote.
Cores parse_cores(const std::string& text);

}  // namespace gridgemm::detail
