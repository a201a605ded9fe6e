#pragma once

#include "io/hdf5/hdf5.hpp"

namespace gridgemm::detail::io {

/// The filter of h5py's compression="lzf", which h5py builds in and does not install as a plugin.
inline constexpr H5Z_filter_t lzf_filter = 32000;

/// Gives HDF5 a decoder for it.
void register_lzf();

}  // namespace gridgemm::detail::io
