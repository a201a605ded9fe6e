#pragma once

#include <memory>

#include "io/hdf5/hdf5.hpp"
#include "platform/communicator.hpp"

namespace gridgemm::detail::io {

/// Makes collective calls of HDF5 on that file, and tells the monitor if they fail.
void in_step(const Communicator& comm, const fs::path& path, const std::function<void()>& calls);

/// A file that several ranks have open through MPI-IO.
///
/// Closing one waits for all of them, so a destructor cannot do it: this rank may be unwinding alone. A file
/// that was not closed therefore outlives its owner. Once every rank has let go of it, the next
/// close_abandoned() on the same ranks closes it; MPI_Finalize closes the rest.
class ParallelFile {
 public:
  /// Whether MPI-IO is of use: there are several ranks, and it can cope with the path.
  static bool suits(const Communicator& comm, const fs::path& path);

  /// Collective. The caller has made sure that every rank can open the file.
  static std::shared_ptr<ParallelFile> open(const Communicator& comm, const fs::path& path, bool writable);

  /// Collective.
  static void close_abandoned(const Communicator& comm);

  [[nodiscard]] hid_t get() const { return file_; }

  /// Collective. The file's datasets must be closed first.
  void close();

 private:
  hid_t file_ = H5I_INVALID_HID;
  Handle<MPI_Group> ranks_;
};

}  // namespace gridgemm::detail::io
