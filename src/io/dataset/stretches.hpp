#pragma once

#include <sys/uio.h>

#include <array>
#include <span>
#include <vector>

#include "core/index.hpp"

// Stretches of a file, moved by system calls. Errors have Cause::disk.

namespace gridgemm::detail::io {

/// Reading over a gap of this many bytes costs about as much as another system call.
inline constexpr Index short_gap = 8 * KiB;

/// Reads stretches that are given in increasing order. Those that lie close together share a system call.
class StretchReader {
 public:
  explicit StretchReader(int descriptor) : descriptor_(descriptor) {}

  void add(Index place, std::byte* to, Index bytes);

  /// Reads what is still to be read. It throws if the file ends early.
  void flush();

 private:
  int descriptor_;
  Index begin_ = 0;
  Index end_ = 0;
  std::vector<iovec> buffers_;
  std::array<std::byte, short_gap> skipped_{};
};

void write_stretch(int descriptor, Index place, std::span<const std::byte> values);

}  // namespace gridgemm::detail::io
