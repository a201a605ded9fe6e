#include "scalapack/engine/products.hpp"

#include "driver/copy.hpp"
#include "driver/requests.hpp"
#include "driver/wrapping.hpp"

namespace gridgemm::detail::scalapack {

Outcome multiply(Context& context, Leaders* leaders, const Call& call, const ProcessGrid& grid,
                 const Settings& settings) {
  // `base` is the first rank of one copy of a replicated matrix.
  const auto matrix = [&](const Submatrix& x, Op op, Index rows, Index cols, int base = 0) {
    if (op != Op::n) std::swap(rows, cols);
    Distribution layout = x.descriptor.layout(grid);
    layout.base = base;
    // An empty submatrix may lie outside its matrix, and its pointer need not be one.
    const bool empty = rows == 0 || cols == 0;
    if (empty) layout = layout.sub(0, 0, rows, cols);
    const Matrix whole =
        wrap_arrays(context, layout, call.type, Order::column_major, {{x.data, x.descriptor.ld}});
    return (empty ? whole : whole.sub(x.row - 1, x.col - 1, rows, cols)).with(op);
  };
  const auto [m, n, k] = call.shape;
  const Index depth = call.alpha == 0.0 ? 0 : k;
  const Matrix a = matrix(call.a, op_of(call.op_a), m, depth);
  const Matrix b = matrix(call.b, op_of(call.op_b), depth, n);
  const Matrix c = matrix(call.c, Op::n, m, n);
  const Product product{call.alpha, a, b, call.beta, {}, c};
  std::optional<Outcome> outcome;
  if (leaders != nullptr && depth > 0) outcome = leaders->multiply(product, settings.choices, settings.check);
  if (!outcome) outcome = context.requests().run(product, settings.choices, settings.check);

  const Descriptor& result = call.c.descriptor;
  for (int row = 0; row < (result.source_row == Descriptor::replicated ? grid.rows : 1); ++row) {
    for (int col = 0; col < (result.source_col == Descriptor::replicated ? grid.cols : 1); ++col) {
      try {
        if (row + col > 0) copy_matrix(context, c, matrix(call.c, Op::n, m, n, row * grid.cols + col));
      } catch (const Error& error) {
        // C has changed, so this is not bad input that another p?gemm could take over.
        throw reworded(error, error.what(), Status::failure);
      }
    }
  }
  return *outcome;
}

}  // namespace gridgemm::detail::scalapack
