#pragma once

#include "check/tolerance.hpp"
#include "routines/batched/partition.hpp"

namespace gridgemm::detail {

/// A worker's scratch in a batch, in parts.
enum class Slot {
  list,  ///< of a tile's kept rows
  a,     ///< these five: blocks on their way from or to a host or a file
  b,
  c,
  inner,
  result,
  packed_a,
  sifted_a,  ///< a shared A without one page's dropped columns
  packed_b,
  work,    ///< a tile's product, unless that is computed where it belongs
  before,  ///< the old C, for the check, where the result takes its place
  check,
  expected,  ///< the check's own totals
  partial,   ///< one tile's totals
  totals,
  strips,  ///< workspace for those
  fused,
  probes,
  end
};

/// How the workers go through their pieces: tile by tile, and through each tile's k in steps. All ranks hold
/// the same.
struct Tiling {
  struct Terms {
    bool check = true;
    std::optional<Slack> given;  ///< see BatchOptions
    bool fused = false;          ///< by kernels::FusedSquares
    bool in_order = false;       ///< a sum takes the rows of the product, and not first those of A
    Index memory = 0;            ///< for scratch
  };

  /// Throws bad input, on all ranks, if no tile fits.
  Tiling(const Batch& batch, const Partition& sharing, const Terms& terms);

  Terms terms;
  bool multiplies = false;    ///< otherwise each entry of the product comes from one of A
  bool sums_first = false;    ///< the rows of the product are never formed
  bool streams_rows = false;  ///< `rows` counts those of A, kept or not
  bool streams = false;       ///< something is loaded or stored
  bool packs_a = false;
  bool packs_b = false;
  bool a_by_page = false;  ///< once it is packed
  bool b_by_page = false;
  bool sifts = false;                ///< a shared A meets each page's own weights
  bool direct = true;                ///< the product is computed in the result's place
  bool mirrors = false;              ///< a tile has whole pages of a Gram product
  Order a_order = Order::row_major;  ///< of what is packed
  Order b_order = Order::row_major;
  Order order = Order::row_major;

  Index pages = 1;
  Index rows = 1;
  Index cols = 1;
  Index depth = 1;

  [[nodiscard]] Index offset(Slot slot) const { return offsets_.at(std::size_t(slot)); }
  [[nodiscard]] Index bytes(Slot slot) const { return offsets_.at(std::size_t(slot) + 1) - offset(slot); }
  [[nodiscard]] Index scratch_bytes() const { return offset(Slot::end); }

 private:
  void choose_packing(const Batch& batch);
  void lay_out(const Batch& batch);

  std::array<bool, std::size_t(Slot::result) + 1> loaded_{};
  std::array<Index, std::size_t(Slot::end) + 1> offsets_{};
};

}  // namespace gridgemm::detail
