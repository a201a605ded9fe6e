#pragma once

#include <filesystem>
#include <string>

namespace gridgemm::detail::io {

/// Up to that many of its first bytes; none unless it is a regular file that can be opened.
std::string header_of(const std::filesystem::path& path, std::size_t bytes = 128);

/// Whether a file that starts so is MATLAB's v7.3. Its version may be in the text, or in bytes 124 to 127.
bool is_matlab_header(const std::string& start);

/// Whether a file that starts so is JLD's or JLD2's.
bool is_julia_header(const std::string& start);

/// Says what a regular file with no HDF5 signature is, and how to make HDF5 of it. A command for the shell,
/// if there is one, ends the text.
std::string describe_foreign(const std::filesystem::path& path);

}  // namespace gridgemm::detail::io
