#include "scalapack/engine/products.hpp"

#include "driver/copy.hpp"
#include "driver/level3/level3.hpp"
#include "driver/requests.hpp"
#include "driver/wrapping.hpp"

namespace gridgemm::detail::scalapack {

namespace {

/// With its op. `base` is the first rank of one copy of a replicated matrix.
Matrix matrix_of(Context& context, const Submatrix& x, Type type, const ProcessGrid& grid, int base = 0) {
  const Index rows = x.rows.value;
  const Index cols = x.cols.value;
  Distribution layout = x.descriptor.layout(grid);
  layout.base = base;
  // An empty submatrix may lie outside its matrix, and its pointer need not be one.
  const bool empty = rows == 0 || cols == 0;
  if (empty) layout = layout.sub(0, 0, rows, cols);
  const Matrix whole = wrap_arrays(context, layout, type, Order::column_major, {{x.data, x.descriptor.ld}});
  return (empty ? whole : whole.sub(x.row - 1, x.col - 1, rows, cols)).with(x.op);
}

Outcome run_gemm(Context& context, Leaders* leaders, const Product& product, const Settings& settings) {
  std::optional<Outcome> outcome;
  if (leaders != nullptr && product.a.cols() > 0)
    outcome = leaders->multiply(product, settings.choices, settings.check);
  return outcome ? *outcome : context.requests().run(product, settings.choices, settings.check);
}

}  // namespace

Outcome multiply(Context& context, Leaders* leaders, const Call& call, const ProcessGrid& grid,
                 Settings settings) {
  // No entry of such a result is finite, so residues and the check have nothing to go by.
  if (!call.has_finite_scalars()) {
    settings.choices = {.math = Math::native};
    settings.check = false;
  }
  const auto matrix = [&](const Submatrix& x, int base = 0) {
    return matrix_of(context, x, call.type, grid, base);
  };
  const Matrix c = matrix(call.result());
  // Without terms, the other arrays need not exist.
  const bool has_terms = call.alpha != 0.0 && call.shape.k > 0;
  const Matrix a = has_terms ? matrix(call.operands[0]) : c.sub(0, 0, c.rows(), 0);
  const Matrix b =
      has_terms && call.operands.size() == 3 ? matrix(call.operands[1]) : c.sub(0, 0, 0, c.cols());
  const bool turned = is_triangular(call.routine) && call.operands[0].op != Op::n;
  const StructuredProduct structured{call.routine,
                                     call.side,
                                     turned ? flipped(call.triangle) : call.triangle,
                                     call.diagonal,
                                     call.alpha,
                                     a,
                                     b,
                                     call.beta,
                                     c};
  Outcome outcome = call.routine == Level3::gemm
                        ? run_gemm(context, leaders, {call.alpha, a, b, call.beta, {}, c}, settings)
                        : run_level3(context, structured, settings.choices, settings.check);

  const auto written = [&](const Matrix& x) {
    return is_rank_update(call.routine) ? x.masked(call.triangle, OnDiagonal::stored) : x;
  };
  const Descriptor& result = call.result().descriptor;
  for (int row = 0; row < (result.source_row == Descriptor::replicated ? grid.rows : 1); ++row) {
    for (int col = 0; col < (result.source_col == Descriptor::replicated ? grid.cols : 1); ++col) {
      try {
        if (row + col > 0)
          copy_matrix(context, written(c), written(matrix(call.result(), row * grid.cols + col)));
      } catch (const Error& error) {
        // C has changed, so this is not bad input that another library could take over.
        throw reworded(error, error.what(), Status::failure);
      }
    }
  }
  return outcome;
}

}  // namespace gridgemm::detail::scalapack
