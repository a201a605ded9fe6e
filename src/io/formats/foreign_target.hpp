#pragma once

#include "io/commit/atomic_replace.hpp"

// Targets that are other programs' to read. Nothing here is collective.

namespace gridgemm::detail::io {

/// Whether the file that `typed` names or links to is named .mat, or is MATLAB's already.
bool is_for_matlab(const fs::path& typed);

/// Whether either name is that of a netCDF file.
bool is_for_netcdf(const fs::path& typed, const fs::path& resolved);

/// Bad input if the name promises a format that we do not write.
void check_extension(const fs::path& typed, const fs::path& resolved);

/// Bad input unless the existing file is of MATLAB's version 7.3 just if the result is.
void check_matlab_target(const Target& target);

/// Whether Octave or Julia saved the file. If so, it is bad input unless the result may replace all of it.
bool replaces_foreign_file(hid_t file, const Target& target);

}  // namespace gridgemm::detail::io
