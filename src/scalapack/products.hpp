#pragma once

#include "scalapack/arguments.hpp"
#include "scalapack/settings.hpp"

namespace gridgemm::detail::scalapack {

/// The context of a grid's communicator, which numbers its ranks row by row. It is made at first use,
/// collectively, and lives as long as the communicator does. BLACS reuses its own context numbers, so those
/// cannot be the key.
Context& context_of(MPI_Comm comm, const Options& options);

/// Collective. The call has no error, and m and n are not 0.
void multiply(Context& context, const Call& call, const ProcessGrid& grid, const Settings& settings);

}  // namespace gridgemm::detail::scalapack
