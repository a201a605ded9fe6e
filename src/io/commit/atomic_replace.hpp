#pragma once

#include "io/commit/lease.hpp"
#include "io/commit/update.hpp"
#include "io/hdf5/hdf5.hpp"

// Puts a finished dataset into its target file. The target is never written: it is only ever replaced, by a
// rename, so a kill leaves either the old file or the new one. One rank calls all of this.

namespace gridgemm::detail::io {

struct Target {
  fs::path file;  ///< from resolve_target()
  std::string dataset;
  bool overwrite = false;
  bool group = false;                    ///< the result is a group of datasets, and may replace one
  bool matlab = false;                   ///< the result is a file of MATLAB's, and joins only such a one
  std::shared_ptr<const Update> update;  ///< if the result was computed from what it replaces
  const Lease* folder = nullptr;         ///< on the result's folder, if another job could take that over

  /// Then the result is the whole file.
  [[nodiscard]] bool is_npy() const { return dataset.empty(); }
};

/// The absolute path of the file that `typed` names or links to, which need not exist. Its folder must.
fs::path resolve_target(const fs::path& typed);

enum class Placing {
  create,   ///< there is no file yet
  replace,  ///< the file holds nothing that stays
  merge     ///< the dataset goes into a copy of the file
};

/// How place() would go now. Bad input says why it would not.
Placing plan_placing(const Target& target);

/// The disk space that placing needs beyond the result's own `bytes`.
Index space_to_place(const Target& target, Placing placing, Index bytes);

/// Where place() keeps its copy of the target meanwhile.
inline fs::path merged_path(const fs::path& result) { return result.parent_path() / "merged.h5"; }

/// Waits for its turn at the target, and puts the result there, durably. `result` is a closed file in a
/// scratch folder that holds only the dataset. If this throws, it is still there, and the target is as it
/// was.
void place(const fs::path& result, const Target& target, ProgressMonitor& monitor);

}  // namespace gridgemm::detail::io
