#pragma once

#include "core/scalar.hpp"
#include "layout/distribution.hpp"

// The arguments of p?gemm, as PBLAS defines them. Nothing here calls BLACS.

namespace gridgemm::detail::scalapack {

/// A BLACS grid, and this rank's place on it. All are -1 on a rank outside it.
struct ProcessGrid {
  int rows = -1;
  int cols = -1;
  int row = -1;
  int col = -1;
};

/// An array descriptor of 9 entries or of 11, as the latter.
struct Descriptor {
  /// As a source: every grid row, or column, holds all of that dimension.
  static constexpr int replicated = -1;

  explicit Descriptor(const int* entries);

  /// With the ranks numbered row by row. Of a replicated matrix, the copy on grid row or column 0.
  [[nodiscard]] Distribution layout(const ProcessGrid& grid) const;

  bool known_type;
  int context;
  int rows = 0;
  int cols = 0;
  int first_rows = 1;
  int first_cols = 1;
  int block_rows = 1;
  int block_cols = 1;
  int source_row = 0;
  int source_col = 0;
  int ld = 1;
};

/// A submatrix, whose first row and column count from 1.
struct Submatrix {
  void* data;
  int row;
  int col;
  Descriptor descriptor;
};

struct Call {
  /// Where the arrays are among the arguments. Each is followed by its row, its column and its descriptor.
  static constexpr int a_at = 6;
  static constexpr int b_at = 10;
  static constexpr int c_at = 15;

  /// `precision` is s, d, c or z.
  static Call read(char precision, void* const* arguments);

  Type type;
  char op_a;
  char op_b;
  Shape shape;
  Scalar alpha;
  Submatrix a;
  Submatrix b;
  Scalar beta;
  Submatrix c;
};

/// Of a letter that first_error() accepts.
Op op_of(char letter);

/// PBLAS's code for the first bad argument: minus its position, or minus (100 x position + entry) in a
/// descriptor. 0 if there is none. A bad leading dimension may show on one rank alone.
int first_error(const Call& call, const ProcessGrid& grid);

}  // namespace gridgemm::detail::scalapack
