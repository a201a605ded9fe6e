#pragma once

#include "core/type.hpp"
#include "io/dataset/folding.hpp"
#include "io/hdf5/hdf5.hpp"

// What makes an HDF5 file one of MATLAB's, of version 7.3. Nothing here is collective.

namespace gridgemm::detail::io {

inline constexpr Index matlab_user_block = 512;

/// Fills in the user block of a closed file.
void write_matlab_header(const fs::path& path);

/// Bad input unless MATLAB takes it as the name of a variable or a field.
void require_matlab_name(const std::string& name);

/// Makes the group of a struct. The caller makes its fields.
void create_matlab_struct(hid_t file, const std::string& path, std::vector<std::string> fields);

/// Makes a dataset of MATLAB's stored_type(). An empty one holds its dimensions instead, and is whole.
void create_matlab_array(hid_t file, const std::string& path, const Extents& extents, Type type,
                         hid_t creation);

}  // namespace gridgemm::detail::io
