#pragma once

#include <string>
#include <string_view>

#include "core/index.hpp"

namespace gridgemm::detail {

/// gridgemm's own version, such as "0.2.0".
const char* version();

/// Such as "1.5 GiB". It rounds up, so that a size quoted as needed is enough when it is typed back.
std::string format_bytes(Index bytes);

}  // namespace gridgemm::detail
