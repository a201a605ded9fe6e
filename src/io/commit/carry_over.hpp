#pragma once

#include "io/hdf5/hdf5.hpp"
#include "io/output.hpp"

// Gives a dataset or a group the attributes of another. Nothing here is collective.

namespace gridgemm::detail::io {

/// Attaches them with a list of their names, by which an update tells them from the user's.
void set_provenance(hid_t file, const std::string& path, const PendingOutput::Attributes& provenance);

void copy_attributes(hid_t from, hid_t to);

/// Gives `updated`, a result, the user's attributes of the object that it replaces. Those that say how the
/// old values were stored are left out. References hold only in a copy of the old object's file.
void carry_over(hid_t old, hid_t updated);

/// Whether those attributes are few and small, and refer to nothing.
bool is_lightly_annotated(hid_t old);

}  // namespace gridgemm::detail::io
