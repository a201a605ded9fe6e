#pragma once

#include "io/hdf5/hdf5.hpp"

// Changes the attributes in a finished result. HDF5 does that with several writes, and after only some of
// them the file cannot be opened. Nothing here is collective.

namespace gridgemm::detail::io {

/// Takes disk space beside a result, for amend() to use.
void set_aside_for_amending(const fs::path& result, Index bytes);

/// Lets `edit` change the closed file. If that fails, the file is as it was. If it must `survive_kill`,
/// undo_amendments() can bring that about in a later job.
void amend(const fs::path& result, bool survive_kill, const std::function<void(hid_t file)>& edit);

void undo_amendments(const fs::path& result);

}  // namespace gridgemm::detail::io
