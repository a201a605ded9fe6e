#pragma once

#include <array>
#include <filesystem>

#include "core/clock.hpp"
#include "core/index.hpp"

namespace gridgemm::detail::io {

/// It differs once a file has been changed or replaced. All zeros for a missing file.
using FileVersion = std::array<Index, 4>;
FileVersion version_of(const std::filesystem::path& path);

/// Detects that an input was truncated or written to, by its size and time of modification. No lock prevents
/// that: h5py empties a file before it asks for one, and HDF5 reads zeros past the end.
///
/// The system changes the time before the data. So what was read before a check that passes is the original.
class FileWatch {
 public:
  /// Watches an open file, whatever becomes of its name. `descriptor` must outlive this.
  FileWatch(std::filesystem::path path, int descriptor);

  /// Watches whichever file has that name.
  explicit FileWatch(std::filesystem::path path);

  /// Throws bad input that names the file.
  void expect_unchanged() const;

  /// Whether the name no longer leads to the file as it was.
  [[nodiscard]] bool stale() const;

 private:
  [[nodiscard]] FileVersion version(int descriptor) const;

  std::filesystem::path path_;
  int descriptor_;
  mutable Stopwatch since_refresh_;
  FileVersion first_;
};

}  // namespace gridgemm::detail::io
