#pragma once

#include "io/commit/contents.hpp"

// What is particular to a result in a .npy file. Only interleave_pages() is collective.

namespace gridgemm::detail::io {

/// Bad input if a .npy file cannot be that result.
void check_npy_result(const Contents& contents, const Writing& writing, bool resumable);

/// The header of the file in which it is built. In column-major order a stack has its pages last there.
std::string npy_header_of(const Contents& contents);

/// Whether it is a column-major stack, which needs interleave_pages() once it is whole.
bool needs_interleaving(const Contents& contents);

/// Copies such a stack to a new file in Fortran order with the pages first, which is where NumPy has them.
void interleave_pages(const Communicator& comm, const Contents& contents, const fs::path& from,
                      const fs::path& to, const std::string& subject);

}  // namespace gridgemm::detail::io
