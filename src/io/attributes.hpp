#pragma once

#include "io/hdf5.hpp"
#include "io/matrix_file.hpp"

namespace gridgemm::detail::io {

/// Gives a dataset or group in a closed file of ours the format's version and these texts, in place of any
/// that it has.
void attach(const fs::path& path, const std::string& dataset, const OutputMatrix::Attributes& provenance);

}  // namespace gridgemm::detail::io
