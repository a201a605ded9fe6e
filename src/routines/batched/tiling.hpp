#pragma once

#include "check/tolerance.hpp"
#include "routines/batched/partition.hpp"

namespace gridgemm::detail {

/// How the workers go through their parts: tile by tile, and through each tile's k in steps. All ranks hold
/// the same.
struct Tiling : TileSizes {
  struct Terms {
    bool check = true;
    std::optional<Slack> given;  ///< see BatchOptions
    bool fused = false;          ///< by kernels::FusedSquares
    bool in_order = false;       ///< a sum takes the rows of the product, and not first those of A
    Index memory = 0;            ///< for scratch
  };

  /// Throws bad input, on all ranks, if no tile fits.
  Tiling(const Batch& batch, const Partition& partition, const Terms& terms);

  Terms terms;
  bool multiplies = false;    ///< otherwise each entry of the product comes from one of A
  bool sums_first = false;    ///< the rows of the product are never formed
  bool streams_rows = false;  ///< `rows` counts those of A, kept or not
  bool streams = false;       ///< something is loaded or stored
  bool packs_a = false;
  bool packs_b = false;
  bool a_by_page = false;  ///< once it is packed
  bool b_by_page = false;
  bool masks_a = false;              ///< a shared A meets each page's own weights
  bool direct = true;                ///< the product is computed in the result's place
  bool mirrors = false;              ///< a tile has whole pages of a Gram product
  Order a_order = Order::row_major;  ///< of what is packed
  Order b_order = Order::row_major;
  Order order = Order::row_major;

  /// `merging_workers` add up their totals.
  [[nodiscard]] TileWork work_of(const Batch& batch, const WorkerPart& part, int merging_workers) const;

  [[nodiscard]] Index offset(TileBuffer buffer) const { return offsets_.at(std::size_t(buffer)); }
  [[nodiscard]] Index bytes(TileBuffer buffer) const {
    return offsets_.at(std::size_t(buffer) + 1) - offset(buffer);
  }
  [[nodiscard]] Index scratch_bytes() const { return offset(TileBuffer::end); }

 private:
  void choose_packing(const Batch& batch);
  void lay_out(const Batch& batch);

  std::array<bool, std::size_t(TileBuffer::result) + 1> loaded_{};
  std::array<Index, std::size_t(TileBuffer::end) + 1> offsets_{};
};

}  // namespace gridgemm::detail
