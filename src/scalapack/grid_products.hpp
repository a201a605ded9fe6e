#pragma once

#include "driver/in_memory.hpp"
#include "scalapack/arguments.hpp"
#include "scalapack/settings.hpp"

namespace gridgemm::detail::scalapack {

/// The products on one process grid, which share a context and plans.
class GridProducts {
 public:
  /// The one for a grid's communicator, which numbers its ranks row by row. It is made at first use,
  /// collectively, and lives as long as the communicator does. BLACS reuses its own context numbers, so those
  /// cannot be the key.
  static GridProducts& of(MPI_Comm comm, const Settings& settings);

  /// Collective. The call has no error, and m and n are not 0.
  void multiply(const Call& call, const ProcessGrid& grid);

  /// Frees the buffers that it keeps between products. Collective.
  void release() { context_.team().release(); }

 private:
  GridProducts(MPI_Comm comm, const Settings& settings)
      : context_(comm, settings.options), choices_(settings.choices), check_(settings.check) {}

  Context context_;
  MemoryProducts products_{context_};
  Choices choices_;
  bool check_;
};

}  // namespace gridgemm::detail::scalapack
