#pragma once

#include "io/dataset/selection.hpp"
#include "io/hdf5/inspect.hpp"
#include "io/hdf5/links.hpp"

namespace gridgemm::detail::io {

/// A dataset that a virtual one takes values from. Its file stays open, and is the one that is read.
struct VirtualSource {
  std::shared_ptr<const SourceFile> file;
  std::string path;  ///< in that file
  Description matrix;
};

struct VirtualMapping {
  std::shared_ptr<const VirtualSource> source;
  Id part;       ///< a selection of the source
  Id target;     ///< its place in the virtual dataset
  Block bounds;  ///< of `target`
};

struct VirtualLayout {
  std::vector<VirtualMapping> mappings;  ///< where they overlap, the later one counts
  std::vector<std::byte> fill;           ///< one element; empty if the mappings leave no gap
};

/// Finds each source as HDF5 would, inspects it, and keeps it in `matrix`. Bad input names one that is amiss.
void inspect_virtual(hid_t dataset, hid_t creation, Description& matrix, int depth);

/// Whether the file of a source, or a raw file, has changed or been replaced since it was inspected.
bool has_stale_files(const Description& matrix);

}  // namespace gridgemm::detail::io
