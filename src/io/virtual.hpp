#pragma once

#include "io/inspect.hpp"

namespace gridgemm::detail::io {

/// HDF5 reads fill values, without an error, in place of any source that it cannot open. So this finds each
/// source as HDF5 will, inspects it, and keeps its file open in `matrix`. Bad input names one that is amiss.
void inspect_virtual(hid_t dataset, hid_t creation, Description& matrix, int depth);

}  // namespace gridgemm::detail::io
