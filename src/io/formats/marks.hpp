#pragma once

#include "io/hdf5/hdf5.hpp"

// Reads the small attributes and datasets with which producers describe their variables. One that is absent,
// large or of another kind reads as empty.

namespace gridgemm::detail::io {

bool has_mark(hid_t object, const char* attribute);

std::string text_mark(hid_t object, const char* attribute);
std::vector<Index> integers_mark(hid_t object, const char* attribute);

std::string text_in(hid_t dataset);
std::vector<Index> integers_in(hid_t dataset);

/// Whether two datasets of labels, such as the names of columns, hold the same bytes.
bool same_labels(hid_t dataset, hid_t other);

/// Whether R's rhdf5, or a package that builds on it, wrote the dataset.
bool has_rhdf5_mark(hid_t dataset);

}  // namespace gridgemm::detail::io
