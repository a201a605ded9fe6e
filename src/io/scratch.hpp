#pragma once

#include <array>
#include <filesystem>
#include <string>

#include "core/handle.hpp"
#include "core/index.hpp"

// What replacing a file safely needs from the file system. Nothing here knows of HDF5 or MPI.

namespace gridgemm::detail::io {

namespace fs = std::filesystem;

/// Throws, with errno's text, if a system call's `result` is negative.
int check_posix(int result, const std::string& doing);

Handle<int> open_descriptor(const fs::path& path, int flags);

/// It differs once a file has been changed or replaced. All zeros for a missing file.
using FileVersion = std::array<Index, 4>;
FileVersion version_of(const fs::path& path);

/// Throws unless the file system that holds `folder` has this much room.
void require_space(const fs::path& folder, Index bytes);

/// Takes the disk blocks for the first `bytes` of a file, where the file system can.
void reserve_space(const fs::path& file, Index bytes);

/// Waits until no other gridgemm job is changing `target`, and keeps them out until the result is destroyed.
/// Empty on a file system without locks.
Handle<int> lock_target(const fs::path& target);

/// Makes a folder of ours if it is missing, and keeps other jobs out of it until the result is destroyed. Bad
/// input if another job has it, and does not let go within seconds, as one that was just killed does.
Handle<int> claim_folder(const fs::path& folder);
void remove_folder(const fs::path& folder, Handle<int> lock);

/// Makes a folder's entries durable, where the file system has a way.
void sync_folder(const fs::path& folder);

/// A hidden folder beside a target, for one job's temporary files. It is removed with this object.
///
/// The job holds a lock in it, which the kernel drops if the job is killed: that is how a later job tells a
/// dead folder from a live one. The lock has a file to itself, since HDF5 and MPI-IO lock the files that they
/// open.
class Scratch {
 public:
  /// Also removes the folders that dead jobs left for this target.
  explicit Scratch(const fs::path& target);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const fs::path& folder() const { return folder_; }

  /// Moves one of the folder's files to where neither this job nor a later one removes it, and returns its
  /// path.
  fs::path keep(const fs::path& file, const char* extension);

 private:
  fs::path target_;
  fs::path folder_;
  Handle<int> lock_;
  bool abandoned_ = false;
};

}  // namespace gridgemm::detail::io
