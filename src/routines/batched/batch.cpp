#include "routines/batched/batch.hpp"

#include "core/error.hpp"
#include "routines/gemm/limits.hpp"

namespace gridgemm::detail {

Stack Stack::of(const Matrix& matrix, Index pages) {
  Stack stack{matrix, pages};
  (stack.downward() ? stack.rows : stack.cols) /= pages;
  return stack;
}

Stack Stack::with(Op op) const { return op == Op::n ? *this : Stack{matrix.with(op), pages, cols, rows}; }

Matrix Stack::page(Index number) const {
  if (pages == 1) return matrix;
  return downward() ? matrix.sub(number * rows, 0, rows, cols) : matrix.sub(0, number * cols, rows, cols);
}

bool Batch::plain() const {
  return b && !inner && !rows && reduce == Reduction::none && (beta == 0.0 || c->cols == b->cols);
}

Product Batch::page(Index number) const {
  return {alpha,
          a.page(number),
          b->page(number),
          beta,
          beta == 0.0 ? Matrix() : c->page(number),
          result.page(number)};
}

std::optional<Product> Batch::folded() const {
  if (!plain() || pages() == 0) return std::nullopt;
  const auto along = [&](const Stack& stack) {
    return stack.pages == pages() && stack.downward() == result.downward();
  };
  const Stack& shared = result.downward() ? *b : a;
  const bool folds = shared.pages == 1 && along(result.downward() ? a : *b) && (beta == 0.0 || along(*c));
  if (pages() > 1 && !folds) return std::nullopt;
  return Product{alpha, a.matrix, b->matrix, beta, beta == 0.0 ? Matrix() : c->matrix, result.matrix};
}

Distribution undivided(Index rows, Index cols, int worker) {
  Distribution layout = Distribution::row_by_row(Axis::cyclic(rows, rows, 1), Axis::cyclic(cols, cols, 1));
  layout.base = worker;
  return layout;
}

bool needs_grid(const Batch& batch, const Choices& choices) {
  return needs_residues(choices, batch.type(), batch.a.cols) || choices.grid || choices.tile ||
         choices.algorithm || choices.lookahead;
}

BatchRoute route_of(const Batch& batch, int workers, const Choices& choices) {
  if (batch.folded()) return BatchRoute::folded;
  if (!batch.plain()) {
    if (!needs_grid(batch, choices)) return BatchRoute::workers;
    const char* options = !needs_residues(choices, batch.type(), batch.a.cols)
                              ? "--grid, --tile, --algorithm and --lookahead"
                          : choices.math == Math::reproducible || choices.moduli
                              ? "--math reproducible and --moduli"
                              : "a --tolerance below the error bound of the native product";
    throw Error(Status::bad_input,
                fmt::format("{} cannot go with weights, a row mask, a reduction or a C that is one column",
                            with_option_names(options)),
                true);
  }
  if (batch.pages() == 0) return BatchRoute::workers;
  // A page needs the grid if it would keep a GPU busy for milliseconds, or if workers would otherwise idle.
  const double work = flops(batch.shape(), batch.type());
  const bool large = work >= 0x1p38 || (batch.pages() < workers && work >= 0x1p30);
  const bool narrower = choices.math == Math::tf32 || choices.math == Math::bf16;
  return large || needs_grid(batch, choices) || (narrower && work >= 0x1p33) ? BatchRoute::grid
                                                                             : BatchRoute::workers;
}

}  // namespace gridgemm::detail
