#pragma once

#include "io/hdf5.hpp"
#include "io/matrix_file.hpp"

namespace gridgemm::detail::io {

/// Gives an object an attribute, in place of any of that name.
void set_attribute(hid_t file, const std::string& path, const char* key, hid_t type, const void* value,
                   const Extents& extents = {});

/// Gives it the format's version and the order of its matrices.
void mark_format(hid_t file, const std::string& path, Order order);

/// Gives a dataset or group in a closed file of ours those marks and these texts.
void attach(const fs::path& path, const std::string& dataset, Order order,
            const Draft::Attributes& provenance);

}  // namespace gridgemm::detail::io
