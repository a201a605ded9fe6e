#pragma once

#include <filesystem>

#include "core/index.hpp"

namespace gridgemm::detail::io {

/// Makes an empty file for so many bytes, and asks MPI-IO to spread it over several storage targets. Lustre
/// fixes that when a file is made, and often gives one. It does nothing for a small file, or in a folder
/// whose files are spread already. File systems without stripes ignore it.
void create_striped(const std::filesystem::path& file, Index bytes);

}  // namespace gridgemm::detail::io
