#pragma once

#include <filesystem>
#include <string>

#include "core/type.hpp"
#include "io/dataset/folding.hpp"

// The header of NumPy's .npy format, versions 1 to 3: a signature, and a Python dictionary as text.

namespace gridgemm::detail::io {

struct NpyHeader {
  std::string descr;  ///< the dtype, such as "<f8"
  bool fortran_order = false;
  Extents shape;     ///< as NumPy shows it
  Index offset = 0;  ///< of the values in the file
};

/// Whether the file starts with the signature, whatever its name.
bool is_npy_file(const std::filesystem::path& path);

/// Of an open file that has the signature. Bad input if it is damaged or the array is structured.
NpyHeader read_npy_header(int descriptor);

/// All that goes before the values, which are in this machine's byte order.
std::string format_npy_header(const Extents& shape, Type type, bool fortran_order);

}  // namespace gridgemm::detail::io
