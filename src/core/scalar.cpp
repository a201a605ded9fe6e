#include "core/scalar.hpp"

#include <fmt/core.h>

namespace gridgemm::detail {

std::string to_string(Scalar value) {
  if (value.imag() == 0) return fmt::format("{}", value.real());
  return fmt::format("{}{:+}i", value.real(), value.imag());
}

}  // namespace gridgemm::detail
