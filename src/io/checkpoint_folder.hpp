#pragma once

#include <filesystem>

#include "mpi/communicator.hpp"

namespace gridgemm::detail {

/// The folder beside an output that holds its unfinished result and a journal. Rank 0 keeps other jobs out of
/// it. The constructor and the calls that return nothing or text are collective, and throw on all ranks.
class CheckpointFolder {
 public:
  /// `result` is the output's name. The folder is made if it is missing. `comm` must outlive this.
  CheckpointFolder(const Communicator& comm, const std::string& result);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Empty if there is none.
  [[nodiscard]] std::string read_journal() const;

  /// Replaces it in one step, durably.
  void write_journal(const std::string& text) const;

  /// Not collective, and never fails: what cannot be removed stays.
  void remove() noexcept;

 private:
  const Communicator& comm_;
  std::filesystem::path path_;
  Handle<int> lock_;
};

}  // namespace gridgemm::detail
