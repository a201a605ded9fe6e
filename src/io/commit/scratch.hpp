#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/handle.hpp"
#include "core/index.hpp"
#include "io/commit/lease.hpp"

// What replacing a file safely needs from the file system. Nothing here knows of HDF5 or MPI.

namespace gridgemm::detail::io {

namespace fs = std::filesystem;

/// Throws, with errno's text, if a system call's `result` is negative.
int check_posix(int result, const std::string& doing);

Handle<int> open_descriptor(const fs::path& path, int flags);

/// Throws unless the file system that holds `folder` has this much room.
void require_space(const fs::path& folder, Index bytes);

/// Takes the disk blocks for the first `bytes` of a file, where the file system can.
void reserve_space(const fs::path& file, Index bytes);

/// What can be listed of a folder that others are changing.
std::vector<fs::path> entries_of(const fs::path& folder);

/// Whether it is this user's, and of that kind, such as S_IFDIR.
bool is_ours(const fs::path& path, unsigned kind);

/// With errno's text.
Error cannot_write_in(const fs::path& folder);

/// A hidden name beside `target`, which ends so.
fs::path hidden_beside(const fs::path& target, std::string_view ending);

/// Waits until no other gridgemm job is changing `target`, and keeps them out until the result is destroyed.
Lease lease_target(const fs::path& target);

/// Makes a folder of ours if it is missing, and keeps other jobs out of it until the result is destroyed. Bad
/// input if another job has it and does not let go, as one that was just killed does.
Lease lease_folder(const fs::path& folder);
void remove_folder(const fs::path& folder, Lease lease);

/// Make a file's contents durable, and a folder's entries where the file system has a way.
void sync_file(const fs::path& file);
void sync_folder(const fs::path& folder);

/// For small files. The second takes one step.
std::string read_whole(const fs::path& file);
void replace_durably(const fs::path& file, const std::string& contents);

/// A hidden folder beside a target, for one job's temporary files. It is removed with this object. The job
/// holds a lease in it, which is how a later job tells a dead folder from a live one.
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
  Handle<int> temporary_;
  Lease lease_;
  bool abandoned_ = false;
};

}  // namespace gridgemm::detail::io
