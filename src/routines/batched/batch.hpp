#pragma once

#include <optional>
#include <span>

#include "core/shape_rules.hpp"
#include "runtime/product.hpp"

namespace gridgemm::detail {

/// Pages of `rows` x `cols`, which follow one another in `matrix` as its lines do: one below another if it is
/// row-major, and side by side if it is column-major.
struct Stack {
  Matrix matrix;
  Index pages = 1;
  Index rows = matrix.rows();
  Index cols = matrix.cols();

  /// `pages` is positive, and divides the matrix's lines.
  static Stack of(const Matrix& matrix, Index pages);

  [[nodiscard]] bool downward() const { return matrix.order() == Order::row_major; }
  [[nodiscard]] Stack transposed() const { return {matrix.transposed(), pages, cols, rows}; }
  [[nodiscard]] Stack with(Op op) const;

  /// A stack of one page gives that for any number.
  [[nodiscard]] Matrix page(Index number) const;
};

/// For each page of the result: result = reduce(alpha * a[rows] * diag(inner) * b + beta * c[rows]).
/// The operands have one type, and either the result's pages or one.
struct Batch {
  Stack a;                 ///< m x k
  std::optional<Stack> b;  ///< k x n; without it n is k
  Stack result;            ///< kept rows x n; 1 x n under `reduce`, and real under sumsq
  Scalar alpha = 1;
  Scalar beta = 0;
  std::optional<Stack> c;  ///< m x n or m x 1; there is one unless beta is 0. In memory it may be `result`.
  std::optional<Stack> inner;                  ///< 1 x k
  std::optional<std::span<const Index>> rows;  ///< increasing
  Reduction reduce = Reduction::none;
  std::optional<Op> gram;  ///< b is a with this op, and the result is to be mirrored; see driver/gram.hpp

  std::string name;  ///< of a group's member, for messages

  [[nodiscard]] Index pages() const { return result.pages; }
  [[nodiscard]] Type type() const { return a.matrix.type(); }

  /// Of one page's product, in which only the kept rows count.
  [[nodiscard]] Shape shape() const {
    return {rows ? std::ssize(*rows) : a.rows, b ? b->cols : a.cols, a.cols};
  }

  /// Whether each page is an ordinary product.
  [[nodiscard]] bool plain() const;

  /// Of a plain batch.
  [[nodiscard]] Product page(Index number) const;

  /// All pages as one ordinary product, where the stacks lie so that they form one.
  [[nodiscard]] std::optional<Product> folded() const;
};

/// All of a matrix on one worker.
Distribution undivided(Index rows, Index cols, int worker = 0);

/// Whether the choices can be kept only by an ordinary product.
bool needs_grid(const Batch& batch, const Choices& choices);

enum class BatchRoute {
  folded,   ///< as one ordinary product
  grid,     ///< page after page, each as an ordinary product
  workers,  ///< by run_batches
};

/// A batch as ordinary products on the grid: one if it is folded, and otherwise one for each page.
struct GridProducts {
  const Batch* batch = nullptr;
  bool folded = false;

  /// One empty page stands for all: a tiny file can claim any number of them.
  [[nodiscard]] Index size() const {
    const Shape shape = batch->shape();
    return folded ? 1 : shape.m == 0 || shape.n == 0 ? std::min<Index>(batch->pages(), 1) : batch->pages();
  }
  Product operator[](Index number) const { return folded ? batch->folded().value() : batch->page(number); }
};

/// Throws bad input, on all ranks, if the choices cannot be kept.
BatchRoute route_of(const Batch& batch, int workers, const Choices& choices);

}  // namespace gridgemm::detail
