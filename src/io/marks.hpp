#pragma once

#include "io/hdf5.hpp"

// Reads the small attributes and datasets with which producers describe their variables. One that is absent,
// large or of another kind reads as empty.

namespace gridgemm::detail::io {

bool has_mark(hid_t object, const char* attribute);

std::string text_mark(hid_t object, const char* attribute);
std::vector<Index> integers_mark(hid_t object, const char* attribute);

std::string text_in(hid_t dataset);
std::vector<Index> integers_in(hid_t dataset);

}  // namespace gridgemm::detail::io
