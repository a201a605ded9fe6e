#pragma once

#include "io/element.hpp"
#include "io/folding.hpp"

// Decides whether a dataset is a matrix that we read rightly. Each function is called on one rank alone, on a
// file opened serially, so that nothing doubtful ever reaches a collective call. A refusal is bad input.

namespace gridgemm::detail::io {

/// No matrix has more elements than this, so that a few copies of it still have a size that fits an Index.
inline constexpr Index max_elements = Index{1} << 56;

enum class Storage { contiguous, compact, chunked };

struct Description : Folding {
  Element element;
  Storage storage = Storage::contiguous;
  Extents chunk;
};

/// Refuses a file whose header says that it stores matrices in another order.
void inspect_producer(hid_t file, const fs::path& path);

/// The path of the file's only matrix; or, if it has none, of its only vector or stack.
std::string only_matrix(hid_t file);

Description inspect(hid_t file, const std::string& dataset, bool may_narrow = false);

}  // namespace gridgemm::detail::io
