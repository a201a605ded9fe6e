#pragma once

#include <complex>
#include <string>
#include <string_view>

#include "core/type.hpp"

namespace gridgemm::detail {

std::string_view name(Type type);
std::string_view name(Op op);
std::string_view name(Reduction reduction);

/// "2", or "1+2i"; it reads back exactly.
std::string to_string(Scalar value);

}  // namespace gridgemm::detail
