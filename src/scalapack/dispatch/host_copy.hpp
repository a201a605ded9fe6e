#pragma once

#include <vector>

#include "scalapack/arguments.hpp"

namespace gridgemm::detail::scalapack {

/// An operand as the host's PBLAS can take it: the caller's array, or a copy if that is in GPU memory. It
/// involves no other rank, so a call that is passed on gains no collective.
class HostCopy {
 public:
  /// first_error() accepts the submatrix.
  HostCopy(const Submatrix& operand, Type type, const ProcessGrid& grid);

  /// Stands for the array. Only the submatrix may be touched through it.
  [[nodiscard]] void* data() const { return data_; }

  void copy_back() const;

 private:
  void* data_;
  std::byte* on_gpu_ = nullptr;    ///< the submatrix's first local element
  std::vector<std::byte> values_;  ///< from there to its last
};

/// Whether this process has loaded NVIDIA's driver. Otherwise it has no array in GPU memory.
bool uses_gpus();

/// Needs uses_gpus().
bool is_on_gpu(const void* pointer);

}  // namespace gridgemm::detail::scalapack
