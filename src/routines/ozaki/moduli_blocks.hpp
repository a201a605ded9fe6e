#pragma once

#include <cstdint>
#include <vector>

#include "layout/distribution.hpp"

namespace gridgemm::detail {

/// The moduli selector decides for blocks of C that depend on its shape alone, and on no layout. They are
/// numbered row by row.
struct ModuliBlocks {
  static constexpr Index most = 128;  ///< along a side

  explicit ModuliBlocks(const Shape& product);

  [[nodiscard]] Index count() const { return down * across; }
  [[nodiscard]] Share entries(const Runs& block_rows, const Runs& block_cols) const;

  Shape shape;
  Index height;
  Index width;
  Index down;
  Index across;
};

/// How C is divided between a product of residues, and the fallback that takes the blocks which that does not
/// serve.
struct Division {
  Share window;                       ///< holds every entry that the fallback leaves; it may be empty
  std::vector<Share> fallback;        ///< windows that do not overlap
  std::vector<std::uint8_t> skipped;  ///< 1 for each block in those

  [[nodiscard]] double fallback_entries() const;
};

/// Covers the blocks that are marked in `unserved` with few windows, which may take in some others.
Division divide(const ModuliBlocks& blocks, std::vector<std::uint8_t> unserved);

}  // namespace gridgemm::detail
