#pragma once

#include <memory>
#include <set>

#include "io/dataset/element.hpp"
#include "io/dataset/folding.hpp"
#include "io/file_watch.hpp"

// Decides whether a dataset is a matrix that we read rightly. Each function is called on one rank alone, on a
// file opened serially, so that nothing doubtful ever reaches a collective call. A refusal is bad input.

namespace gridgemm::detail::io {

/// No matrix has more elements than this, so that a few copies of it still have a size that fits an Index.
inline constexpr Index max_elements = Index{1} << 56;

/// Indirect values are in other datasets or in raw files.
enum class Storage { contiguous, compact, chunked, indirect };

struct VirtualLayout;

struct Description : Folding {
  Element element;
  Storage storage = Storage::contiguous;
  Extents chunk;
  bool filtered = false;                         ///< its chunks have to be decoded
  std::vector<FileWatch> raw_files;              ///< which HDF5 opens by name for each read
  std::shared_ptr<const VirtualLayout> sources;  ///< of a virtual dataset
  std::set<Order> source_orders;                 ///< those that the markers of its sources give

  [[nodiscard]] bool may_have_chunks() const { return storage == Storage::chunked || sources; }
};

/// Refuses a shape with too many axes or elements, before anything is allocated for it.
Folding fold_checked(const std::vector<hsize_t>& extents);

/// Whether its last axis holds real and imaginary parts, as TRIQS and ALPS store complex numbers.
bool has_complex_axis(hid_t dataset);

/// An array with no values, for which `dataset` stands in. `element` is such as "f32", or empty for its own.
Description inspect_empty(hid_t dataset, const Extents& extents, const std::string& element);

Description inspect(hid_t dataset, bool may_narrow);

}  // namespace gridgemm::detail::io
