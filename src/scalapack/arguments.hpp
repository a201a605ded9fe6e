#pragma once

#include <string>
#include <vector>

#include "core/level3.hpp"
#include "core/scalar.hpp"
#include "layout/distribution.hpp"

// The arguments of PBLAS's level 3 routines. Nothing here calls BLACS.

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

/// An extent's value, and its position among the arguments, from 1.
struct Extent {
  Index value;
  int position;
};

/// A submatrix, whose first row and column count from 1.
struct Submatrix {
  int at;  ///< where the array is among the arguments, from 0. Its row, column and descriptor follow
  void* data;
  int row;
  int col;
  Descriptor descriptor;
  Extent rows;  ///< as it is stored
  Extent cols;
  Op op;  ///< that the routine applies
};

struct Call {
  /// `name` is such as "pdgemm".
  static Call read(std::string_view name, void* const* arguments);

  /// Where the arrays are among that routine's arguments. It reads none of them.
  static std::vector<int> arrays_of(std::string_view name);

  [[nodiscard]] bool has_finite_scalars() const;

  [[nodiscard]] const Submatrix& result() const { return operands.back(); }
  [[nodiscard]] int context() const { return operands.front().descriptor.context; }

  Level3 routine;
  Type type;
  std::string letters;  ///< its options, in capitals
  int bad_letter = 0;   ///< the position of the first that means nothing
  Side side = Side::left;
  Triangle triangle = Triangle::upper;  ///< as it is stored
  Diagonal diagonal = Diagonal::non_unit;
  Shape shape;  ///< the result's, and the terms of an entry
  Scalar alpha;
  Scalar beta;
  std::vector<Submatrix> operands;  ///< in the order of the arguments
};

/// PBLAS's code for the first bad argument: minus its position, or minus (100 x position + entry) in a
/// descriptor. 0 if there is none. A bad leading dimension may show on one rank alone.
int first_error(const Call& call, const ProcessGrid& grid);

}  // namespace gridgemm::detail::scalapack
