#pragma once

#include "scalapack/entry/entry.hpp"

// The members of Services that search the program's libraries. Python loads an extension and its ScaLAPACK
// outside the global scope, so these look there first, then in the caller's scope, and then in any.

namespace gridgemm::detail::scalapack {

void* find(const char* name, const void* caller);
void* find_next(const RawCall& call);

}  // namespace gridgemm::detail::scalapack
