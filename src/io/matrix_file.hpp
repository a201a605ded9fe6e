#pragma once

#include <string>

#include "core/store.hpp"
#include "io/dataset/folding.hpp"
#include "platform/communicator.hpp"

// Matrices in HDF5 files. A matrix is named FILE[:DATASET]. A vector or a stack is folded into one.
//
// Unless its comment says otherwise, each call here is collective, and an error is thrown on all ranks.
// Destructors are not collective: what only all ranks together can close stays open until the same ranks next
// open or create a matrix, or until MPI_Finalize.

namespace gridgemm::detail {

std::string hdf5_version();

/// What inputs and outputs share. They are row-major stores of the values as h5py shows them, whatever their
/// order means. Neither of these calls is collective.
class MatrixFile : public Store {
 public:
  /// FILE:/DATASET.
  [[nodiscard]] virtual std::string name() const = 0;

  /// How many reads and writes HDF5 says that it has made through collective MPI-IO.
  [[nodiscard]] virtual Index collective_transfers() const = 0;
};

}  // namespace gridgemm::detail
