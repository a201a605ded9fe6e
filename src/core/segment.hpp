#pragma once

#include "core/index.hpp"

namespace gridgemm::detail {

/// Some bytes of a buffer, and the place on a line of workers that they are broadcast from or reduced to.
struct Segment {
  int root = 0;
  Index offset = 0;
  Index bytes = 0;
  bool operator==(const Segment&) const = default;
};

}  // namespace gridgemm::detail
