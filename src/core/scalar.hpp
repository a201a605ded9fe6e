#pragma once

#include <complex>
#include <string>
#include <string_view>

#include "core/names.hpp"
#include "core/type.hpp"

namespace gridgemm::detail {

/// "2", or "1+2i"; it reads back exactly.
std::string to_string(Scalar value);

}  // namespace gridgemm::detail
