#pragma once

#include <filesystem>
#include <string>

namespace gridgemm::detail::io {

/// Says what a regular file with no HDF5 signature is, and how to make HDF5 of it. A command for the shell,
/// if there is one, ends the text.
std::string describe_foreign(const std::filesystem::path& path);

}  // namespace gridgemm::detail::io
