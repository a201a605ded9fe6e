#pragma once

#include "core/type.hpp"
#include "io/dataset/folding.hpp"
#include "io/hdf5/hdf5.hpp"

// The small attributes and datasets with which producers describe their variables. One that is absent,
// large or of another kind reads as empty.

namespace gridgemm::detail::io {

/// Raised when a reader of the last format could misread a new file; see docs/outputs.md.
inline constexpr int newest_format = 1;

inline Id open_attribute(hid_t object, const std::string& name) {
  return own(H5Aopen(object, name.c_str(), H5P_DEFAULT));
}

std::vector<std::string> attribute_names(hid_t object);
bool has_mark(hid_t object, const char* attribute);

std::string text_mark(hid_t object, const char* attribute);
std::vector<Index> integers_mark(hid_t object, const char* attribute);

std::string text_in(hid_t dataset);
std::vector<Index> integers_in(hid_t dataset);

/// Whether two datasets of labels, such as the names of columns, hold the same bytes.
bool same_labels(hid_t dataset, hid_t other);

/// Whether R's rhdf5, or a package that builds on it, wrote the dataset.
bool has_rhdf5_mark(hid_t dataset);

/// Gives an object an attribute, in place of any of that name.
void set_attribute(hid_t file, const std::string& path, const char* key, hid_t type, const void* value,
                   const Extents& extents = {});

void set_text(hid_t file, const std::string& path, const char* key, const char* letters);

/// Gives it the format's version and the order of its matrices.
void mark_format(hid_t file, const std::string& path, Order order);

}  // namespace gridgemm::detail::io
