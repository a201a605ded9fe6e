#pragma once

#include <set>

#include "io/element.hpp"
#include "io/folding.hpp"

// Decides whether a dataset is a matrix that we read rightly. Each function is called on one rank alone, on a
// file opened serially, so that nothing doubtful ever reaches a collective call. A refusal is bad input.

namespace gridgemm::detail::io {

/// No matrix has more elements than this, so that a few copies of it still have a size that fits an Index.
inline constexpr Index max_elements = Index{1} << 56;

/// Indirect values are in other datasets or in raw files, which HDF5 opens as it reads.
enum class Storage { contiguous, compact, chunked, indirect };

struct Description : Folding {
  Element element;
  Storage storage = Storage::contiguous;
  Extents chunk;
  bool filtered = false;    ///< its chunks have to be decoded
  std::vector<Id> sources;  ///< the files of a virtual dataset, kept open so that reading can open them too
  std::set<Order> source_orders;  ///< those that the markers of its sources give

  [[nodiscard]] bool may_have_chunks() const { return storage == Storage::chunked || !sources.empty(); }
};

std::vector<hsize_t> extents_of(hid_t dataset);

/// An array with no values, for which `dataset` stands in. `element` is such as "f32", or empty for its own.
Description inspect_empty(hid_t dataset, const Extents& extents, const std::string& element);

Description inspect(hid_t file, const std::string& dataset, bool may_narrow = false);

}  // namespace gridgemm::detail::io
