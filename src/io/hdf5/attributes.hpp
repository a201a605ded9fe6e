#pragma once

#include "io/hdf5/hdf5.hpp"
#include "io/input.hpp"
#include "io/output.hpp"

namespace gridgemm::detail::io {

/// Gives an object an attribute, in place of any of that name.
void set_attribute(hid_t file, const std::string& path, const char* key, hid_t type, const void* value,
                   const Extents& extents = {});

void set_text(hid_t file, const std::string& path, const char* key, const char* letters);

/// Gives it the format's version and the order of its matrices.
void mark_format(hid_t file, const std::string& path, Order order);

}  // namespace gridgemm::detail::io
