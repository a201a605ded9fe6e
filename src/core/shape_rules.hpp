#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/type.hpp"

// The rules of docs/batches.md, for files, the library and Python: how a product's arguments fit together,
// and which type it has. Shapes that do not fit are bad input.

namespace gridgemm::detail {

using Extents = std::vector<Index>;

/// An array as pages. It has no `batch` axes if it is one matrix or vector.
struct StackShape {
  Extents batch;
  Index rows = 0;
  Index cols = 0;
};

template <class T>
struct Arguments {
  T a;
  std::optional<T> b;
  std::optional<T> inner;
  std::optional<T> c;
};

/// How a front speaks of its arguments.
struct Wording {
  /// Of "a", "b", "inner", "c" or "rows", with its shape.
  std::function<std::string(const std::string& argument)> describe;
  /// What to add if a's columns are not b's rows.
  std::function<std::string()> hint;
};

struct ProductShape {
  Arguments<StackShape> stacks;  ///< A vector is a row, but for b and c.
  StackShape product;            ///< before any mask or reduction
  bool has_rows = true;          ///< a is no vector
  bool has_cols = true;          ///< nor is b

  /// Of a result with that many rows, or none, without the axes that vectors drop.
  [[nodiscard]] Extents extents(std::optional<Index> rows) const;
};

/// The product of pages, to whose leading axes theirs broadcast.
StackShape fit_stacks(const Arguments<StackShape>& stacks, const Wording& wording);

/// The same for arrays, which may be vectors. Those of a and b are the extents after their ops.
ProductShape fit_arrays(const Arguments<Extents>& arrays, const Wording& wording);

/// A mask of a's rows, which are `a` after its op.
void fit_mask(const Extents& mask, const Extents& a, const Wording& wording);

/// `operands` is the common type of a, b and c, and of weights that are not integers: those only select or
/// count, and should not double the cost.
constexpr Type product_type(Type operands, Scalar alpha, Scalar beta) {
  return common_type(operands, make_type(alpha.imag() != 0 || beta.imag() != 0, false));
}

constexpr Type result_type(Type product, Reduction reduce) {
  return reduce == Reduction::sumsq ? make_type(false, is_double(product)) : product;
}

}  // namespace gridgemm::detail
