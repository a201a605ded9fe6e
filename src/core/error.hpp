#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

#include "core/option_names.hpp"
#include "gridgemm/types.hpp"

namespace gridgemm::detail {

/// As fmt::format, for a text that may name options.
template <class... Args>
std::string format_message(fmt::format_string<Args...> text, Args&&... args) {
  const fmt::string_view own = text;
  return fmt::vformat(with_option_names({own.data(), own.size()}), fmt::make_format_args(args...));
}

template <class... Args>
Error failure(fmt::format_string<Args...> text, Args&&... args) {
  return {Status::failure, fmt::format(text, std::forward<Args>(args)...)};
}

template <class... Args>
Error bad_input(fmt::format_string<Args...> text, Args&&... args) {
  return {Status::bad_input, format_message(text, std::forward<Args>(args)...)};
}

/// Converts an integer for a library that takes a smaller type.
template <class To, class From>
To narrow(From value) {
  if (!std::in_range<To>(value))
    throw failure("{} is too large for a library's {}-bit index", value, 8 * sizeof(To));
  return static_cast<To>(value);
}

}  // namespace gridgemm::detail
