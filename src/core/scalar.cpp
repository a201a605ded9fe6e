#include "core/scalar.hpp"

#include <fmt/core.h>

#include <array>

namespace gridgemm::detail {

std::string_view name(Type type) { return std::array{"f32", "f64", "c64", "c128"}.at(std::size_t(type)); }
std::string_view name(Op op) { return std::array{"n", "t", "c"}.at(std::size_t(op)); }

std::string_view name(Reduction reduction) {
  return std::array{"none", "sum", "sumsq"}.at(std::size_t(reduction));
}

std::string to_string(Scalar value) {
  if (value.imag() == 0) return fmt::format("{}", value.real());
  return fmt::format("{}{:+}i", value.real(), value.imag());
}

}  // namespace gridgemm::detail
