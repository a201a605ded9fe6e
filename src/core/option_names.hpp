#pragma once

#include <string>
#include <string_view>

// Our texts name an option by its flag, such as --host-memory. The library's callers know it as
// `host_memory`.

namespace gridgemm::detail {

/// The program calls this first, before it has other threads.
void name_options_by_flag();

/// The text, with its options as the caller knows them. It must be our own, with nothing of the user's in it.
std::string with_option_names(std::string_view text);

}  // namespace gridgemm::detail
