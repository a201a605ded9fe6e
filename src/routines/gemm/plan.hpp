#pragma once

#include <array>
#include <string_view>

#include "core/mask.hpp"
#include "layout/operand.hpp"
#include "model/staging.hpp"
#include "routines/gemm/arithmetic.hpp"
#include "routines/gemm/choices.hpp"

namespace gridgemm::detail {

/// Nothing hides the transfers of the first step, unless the product starts on part of it.
enum class Start {
  whole,      ///< when the step's panels are complete
  ramp,       ///< on an eighth of each owner's cut, and then on growing parts
  own_tiles,  ///< on the k for which the worker has both A's tiles and B's, if there are any
};

/// The parts of a ramp are multiples of 8, so a narrower cut is taken whole.
inline constexpr Index least_ramp_cut = 64;

/// An A that is zero outside a triangle, as in TRMM. The zeros in the stairs along its diagonal are
/// multiplied, and the others are left out.
struct TriangularA {
  Mask mask;
  Index stair = 16;  ///< of a worker's rows; a multiple of 16
  bool operator==(const TriangularA&) const = default;
};

/// How one product runs. All ranks hold the same plan.
///
/// Worker (p, q, l) multiplies A(rows of p, k of l) by B(k of l, columns of q). That piece of A is dealt over
/// the worker's grid row, that of B over its grid column, and that of C over its layers. One layer is
/// stationary-C SUMMA; one grid column leaves A in place, and one grid row B.
struct Plan {
  Shape shape;
  Type type = Type::f64;
  Grid grid;
  Operand a;
  Operand b;
  Operand c;
  Index block_rows = 1;  ///< a worker finishes one block of its part of C before it starts the next
  Index block_cols = 1;
  Index panel = 1;  ///< the most k in one step
  int lookahead = 1;
  bool repack = false;  ///< spend scratch on transposing panels: for the GEMM, or after an upload
  Start start = Start::whole;
  /// Steps go from owner to owner, and do not take a cut from each. Links are then partly idle, but on a grid
  /// of one row or column the operand that stays need not be packed.
  bool owners_take_turns = false;
  Arithmetic arithmetic;
  bool strassen = false;  ///< multiply residues by Strassen's identities, where Geometry allows it
  Index chunk = smallest_chunk;
  std::optional<Share>
      window;  ///< the only rows and columns of C to compute, each a range; it needs no more scratch
  /// If set, only C's upper triangle is wanted. Residues then leave out what lies below a staircase along the
  /// diagonal, whose stairs have this many of a worker's lines; a multiple of 16. Those entries are
  /// undefined.
  std::optional<Index> stair;
  std::optional<TriangularA> triangle;  ///< a borrowed A is masked, and a copy has the zeros

  /// Sets the grid, and deals the operands over it in tiles of the given extents.
  void distribute(const Grid& new_grid, const Shape& tile);

  /// The same for only the first columns of A and rows of B.
  [[nodiscard]] Plan with_k(Index k) const;

  [[nodiscard]] GridShape grid_shape() const {
    return {grid.along_m.size, grid.along_n.size, grid.along_k.size};
  }
  [[nodiscard]] Shape tile() const { return {c.layout.rows.tile, c.layout.cols.tile, a.layout.cols.tile}; }
};

/// The one that was asked for; or, as a grid can fit several, the one that describes it best.
Algorithm algorithm_of(const GridShape& grid, const Choices& choices = {});

/// How many classes of k a step takes so that every owner in a grid row and a grid column sends; see
/// Geometry.
Index classes_of_all_owners(const GridShape& grid);

/// Converted panels have their k, and planes their lines, padded to multiples of these.
constexpr Index padded_depth(Index depth) { return round_up(std::max<Index>(depth, 1), 128); }
constexpr Index padded_lines(Index lines) { return round_up(lines, 16); }

/// What follows from a plan, in constant time: its loops' extents and its scratch buffers. The schedule walks
/// these loops, and the cost model prices them.
struct Geometry {
  explicit Geometry(const Plan& plan);

  /// Tiles of k whose numbers are equal modulo layers x lcm(rows, cols) form a class: they have one owner in
  /// each grid row and one in each grid column. A step takes a cut, perhaps the whole, of one class or
  /// several.
  Axis classes;
  Index classes_per_layer = 1;  ///< those that are not empty
  Index classes_per_step = 1;
  Index cuts_per_class = 1;
  Index cut = 1;
  Index width = 0;  ///< the most k in one step
  Index steps = 1;  ///< per block

  Index local_rows = 0;  ///< the most of the window that a worker has
  Index local_cols = 0;
  Index rows = 0;  ///< of the largest block, were there no window
  Index cols = 0;
  Index row_blocks = 1;
  Index col_blocks = 1;

  bool pack_a = false;
  bool pack_b = false;
  bool transpose_a = false;
  bool transpose_b = false;
  bool in_place = true;  ///< C is summed where it lives, and needs no finishing
  bool slices_rows = false;
  Index slice = 1;  ///< rows or columns of a block that are finished together
  Index slices = 0;

  // Scratch holds these, in this order.
  Index slots = 1;  ///< pairs of panels
  Index a_bytes = 0;
  Index b_bytes = 0;
  Index sums = 0;  ///< blocks
  Index sum_bytes = 0;
  Index reduce_bytes = 0;       ///< a slice on its way between layers
  Index upload_bytes = 0;       ///< panels as they are stored on the host, on their way to being transposed
  Index converted_a_bytes = 0;  ///< the panels that are being multiplied, as residues or bf16
  Index converted_b_bytes = 0;
  Index workspace_bytes = 0;  ///< for products of residues before they are reduced
  Index records_bytes = 0;    ///< the moduli selector's: for its blocks of C, then for the lines, then for k

  Index reduce_word = 0;   ///< bytes in which layers add a plane's entry
  Index reduce_entry = 0;  ///< bytes for an entry of C between layers

  /// Seven products of halves stand for each product. They take a whole block at once, so they need a C that
  /// is on the device and in one layer, and data that is finite.
  bool strassen = false;
  std::optional<Index> stair;  ///< the plan's, where it applies
  [[nodiscard]] int products() const { return strassen ? 7 : 1; }

  /// An extent of one such product. The second half starts where the GEMM's stores are aligned.
  [[nodiscard]] Index part(Index extent) const {
    return strassen ? std::min(padded_lines(ceil_div(extent, 2)), extent) : extent;
  }

  [[nodiscard]] Index blocks() const { return row_blocks * col_blocks; }
  [[nodiscard]] Index a_offset(Index slot) const { return slot * (a_bytes + b_bytes); }
  [[nodiscard]] Index b_offset(Index slot) const { return a_offset(slot) + a_bytes; }
  [[nodiscard]] Index sum_offset(Index sum) const { return a_offset(slots) + sum * sum_bytes; }
  [[nodiscard]] Index reduce_offset() const { return sum_offset(sums); }
  [[nodiscard]] Index upload_offset(bool of_b = false) const {
    return reduce_offset() + reduce_bytes + (of_b && transpose_a ? a_bytes : 0);
  }
  [[nodiscard]] Index converted_a_offset() const { return upload_offset() + upload_bytes; }
  [[nodiscard]] Index converted_b_offset() const { return converted_a_offset() + converted_a_bytes; }
  [[nodiscard]] Index workspace_offset() const { return converted_b_offset() + converted_b_bytes; }
  [[nodiscard]] Index records_offset() const { return workspace_offset() + workspace_bytes; }
  [[nodiscard]] Index scratch_bytes() const { return records_offset() + records_bytes; }
};

/// Bytes that the largest worker allocates: shares, scratch and staging.
struct Footprint {
  Index device = 0;
  Index host = 0;
};

/// A chunk that takes a small part of the `spare` memory, and is no larger than the product can use.
Index staging_chunk(const Footprint& spare, const Shape& shape, Type type, int workers);

/// One for products of any size, so that the pinned ring is made once.
inline Index general_chunk(const Footprint& spare) {
  return staging_chunk(spare, {1 << 20, 1 << 20, 1}, Type::f64, 1);
}

/// Of that, the shares alone.
Footprint share_bytes(const Plan& plan);

Footprint footprint(const Plan& plan, const Geometry& geometry);
inline Footprint footprint(const Plan& plan) { return footprint(plan, Geometry(plan)); }

}  // namespace gridgemm::detail
