#pragma once

#include <mpi.h>

#include <string>

#include "scalapack/arguments.hpp"
#include "scalapack/entry/entry.hpp"

namespace gridgemm::detail::scalapack {

/// The BLACS of the ScaLAPACK that some calling code uses. We link to none.
class Blacs {
 public:
  Blacs(const Services& services, const void* caller);

  /// Why we cannot work with it, such as its 64-bit integers; empty if we can. Only then may the rest be
  /// called, but for abort() and these two.
  [[nodiscard]] const std::string& fault() const { return fault_; }

  /// Whether a call's arguments can be read, and its grid found.
  [[nodiscard]] bool readable() const { return readable_; }
  [[nodiscard]] ProcessGrid grid(int context) const;

  /// It numbers the grid's ranks row by row.
  [[nodiscard]] MPI_Comm communicator(int context) const;

  /// Over the grid. Collective.
  [[nodiscard]] int sum(int context, int value) const;

  /// Whether a library that dlopen gave needs the very MPI that BLACS has.
  [[nodiscard]] bool shares_mpi_with(void* library) const;

  /// As PBLAS does. It ends the job, unless the program has its own PB_Cabort, as PBLAS's tester does.
  void report_bad_argument(int context, const std::string& routine, int code) const;

  [[noreturn]] void abort(const std::string& message) const;

 private:
  [[nodiscard]] bool has_64_bit_integers() const;

  void (*gridinfo_)(int context, int* rows, int* cols, int* row, int* col) = nullptr;
  void (*get_)(int context, int what, int* value) = nullptr;
  MPI_Comm (*to_communicator_)(int handle) = nullptr;
  void (*sum_)(int context, const char* scope, const char* topology, int rows, int cols, int* values, int ld,
               int to_row, int to_col) = nullptr;
  void (*abort_)(int context, int status) = nullptr;
  void (*bad_argument_)(int context, const char* routine, int code) = nullptr;
  void* mpi_function_ = nullptr;
  bool readable_ = false;
  std::string fault_;
};

}  // namespace gridgemm::detail::scalapack
