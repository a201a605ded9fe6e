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
#if FMT_VERSION >= 100000
  const fmt::string_view own = text.get();
#else
  const fmt::string_view own = text;
#endif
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

template <class... Args>
Error out_of_memory(fmt::format_string<Args...> text, Args&&... args) {
  return {Status::bad_input, format_message(text, std::forward<Args>(args)...), false, Cause::out_of_memory};
}

/// Whether all ranks have run out of memory, so that they can try something smaller together.
inline bool lacks_memory(const Error& error) {
  return error.on_all_ranks() && error.cause() == Cause::out_of_memory;
}

/// For an error that every rank is known to throw.
inline Error everywhere(const Error& error) {
  return {error.status(), error.what(), true, error.cause(), error.rank()};
}

/// The same fault in other words, and perhaps under another status.
inline Error reworded(const Error& error, const std::string& message, std::optional<Status> status = {}) {
  return {status.value_or(error.status()), message, error.on_all_ranks(), error.cause(), error.rank()};
}

/// Any other exception is a failure.
inline Error as_error(const std::exception& thrown) {
  const auto* error = dynamic_cast<const Error*>(&thrown);
  return error != nullptr ? *error : failure("{}", thrown.what());
}

/// Converts an integer for a library that takes a smaller type.
template <class To, class From>
To narrow(From value) {
  if (!std::in_range<To>(value))
    throw failure("{} is too large for a library's {}-bit index", value, 8 * sizeof(To));
  return static_cast<To>(value);
}

}  // namespace gridgemm::detail
