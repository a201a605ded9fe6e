#pragma once

#include <filesystem>

#include "io/commit/lease.hpp"
#include "platform/communicator.hpp"

namespace gridgemm::detail {

/// The folder beside an output that holds its unfinished result and a journal. Rank 0 keeps other jobs out of
/// it. The constructor and the calls that return nothing or text are collective, and throw on all ranks.
class CheckpointFolder {
 public:
  /// `result` is the output's name. The folder is made if it is missing. `comm` must outlive this.
  CheckpointFolder(const Communicator& comm, const std::string& result);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const io::Lease& lease() const { return lease_; }

  /// Where the folder of that output is or would be.
  static std::filesystem::path of(const Communicator& comm, const std::string& result);

  /// Empty if there is none.
  static std::string read_journal(const Communicator& comm, const std::filesystem::path& folder);

  /// Replaces it in one step, durably.
  void write_journal(const std::string& text) const;

  /// Not collective, and never fails: what cannot be removed stays.
  void remove() noexcept;

 private:
  const Communicator& comm_;
  std::filesystem::path path_;
  io::Lease lease_;
};

}  // namespace gridgemm::detail
