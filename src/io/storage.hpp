#pragma once

#include "io/inspect.hpp"

namespace gridgemm::detail::io {

/// Fills in how the values are stored. Bad input says why they cannot all be read.
void inspect_storage(hid_t dataset, Description& matrix);

}  // namespace gridgemm::detail::io
