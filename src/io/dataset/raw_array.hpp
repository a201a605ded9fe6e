#pragma once

#include <cstddef>

#include "core/runs.hpp"

namespace gridgemm::detail {
class ThreadPool;
}

namespace gridgemm::detail::io {

/// A row-major array that lies in one piece in a file. It is moved by system calls, which several threads may
/// make at once, as HDF5's may not. `dense` is row-major too, and of the file's own elements.
class RawArray {
 public:
  /// `descriptor` must outlive this.
  RawArray(int descriptor, Index offset, Index cols, Index element_bytes)
      : descriptor_(descriptor), offset_(offset), cols_(cols), element_bytes_(element_bytes) {}

  /// `threads` may be null. It throws if the file ends early.
  void read(const Runs& rows, const Runs& cols, std::byte* dense, ThreadPool* threads) const;
  void write(const Runs& rows, const Runs& cols, const std::byte* dense) const;

 private:
  /// Calls visit(place in the file, place in the dense array, bytes) for each stretch of these elements of
  /// the dense array.
  template <class Visit>
  void for_each_stretch(const Runs& rows, const Runs& cols, const Runs& elements, const Visit& visit) const;

  int descriptor_;
  Index offset_;
  Index cols_;
  Index element_bytes_;
};

}  // namespace gridgemm::detail::io
