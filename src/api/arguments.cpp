#include "api/arguments.hpp"

#include <cmath>

#include "routines/gemm/limits.hpp"
#include "runtime/aliasing.hpp"

namespace gridgemm::detail {
namespace {

GridShape grid_of(const Layout& layout, int workers) {
  int rows = layout.grid_rows;
  int cols = layout.grid_cols;
  if (rows == 0 && cols == 0) {
    for (rows = int(std::sqrt(workers)); workers % rows != 0;) --rows;
  }
  if (rows == 0) rows = workers / cols;
  if (cols == 0 && rows != 0) cols = workers / rows;
  if (rows < 1 || cols < 1 || Index{rows} * cols > workers) {
    throw bad_input("a layout's grid is {}x{}, and the context has {} workers", layout.grid_rows,
                    layout.grid_cols, workers);
  }
  return {rows, cols};
}

}  // namespace

std::string describe(const Layout& layout) {
  return fmt::format("grid {}x{}, tiles {}x{}, source ({}, {}), orders {} and {}", layout.grid_rows,
                     layout.grid_cols, layout.tile_rows, layout.tile_cols, layout.source_row,
                     layout.source_col, int(layout.grid_order), int(layout.order));
}

std::string describe(const gridgemm::Matrix& matrix) {
  if (Inside::moved_from(matrix)) return "a Matrix that has been moved from";
  const auto& [number, row, col, transposed] = Inside::of(matrix).identity;
  return fmt::format("matrix {} [{}x{} {} from ({}, {}){}{}]", number, matrix.rows(), matrix.cols(),
                     name(matrix.type()), row, col, transposed ? ", transposed" : "",
                     Inside::of(matrix).operand().conjugate ? ", conjugated" : "");
}

std::string describe(const Choices& choices) {
  std::string text = fmt::format("math {}", name(choices.math));
  if (choices.moduli) text += fmt::format("; moduli {}", *choices.moduli);
  if (choices.tolerance) text += fmt::format("; tolerance {}", *choices.tolerance);
  if (choices.algorithm) text += fmt::format("; algorithm {}", name(*choices.algorithm));
  if (choices.grid) text += fmt::format("; grid {}", to_string(*choices.grid));
  if (choices.tile) text += fmt::format("; tile {}", *choices.tile);
  if (choices.lookahead) text += fmt::format("; lookahead {}", *choices.lookahead);
  return text;
}

std::string describe(const FileProduct& p) {
  return fmt::format(
      "{} = {} * {}({}) * {}({}) + {} * {} [type {}; {}; "
      "overwrite {}; check {}; checkpoint {}; inner {}; rows {}; reduce {}; column-major {}; "
      "row-major {}; compress {}]",
      p.result, to_string(p.alpha), name(p.op_a), p.a, name(p.op_b), p.b, to_string(p.beta),
      p.c.empty() ? "nothing" : p.c, p.type ? name(*p.type) : "-", describe(p.choices), p.overwrite, p.check,
      p.checkpoint.value_or(-1), p.inner, p.rows, name(p.reduce), p.column_major, p.row_major, p.compress);
}

Distribution distribution_of(const Layout& layout, Index rows, Index cols, Type type, int workers) {
  if (rows < 0 || cols < 0) throw bad_input("a matrix cannot be {}x{}", rows, cols);
  validate({rows, cols, 0}, type);
  if (layout.tile_rows < 1 || layout.tile_cols < 1)
    throw bad_input("a layout's tiles cannot be {}x{}", layout.tile_rows, layout.tile_cols);
  const GridShape grid = grid_of(layout, workers);
  if (layout.source_row < 0 || layout.source_row >= grid.rows || layout.source_col < 0 ||
      layout.source_col >= grid.cols) {
    throw bad_input("a layout's source, ({}, {}), is not on its {} grid", layout.source_row,
                    layout.source_col, to_string(grid));
  }
  Axis down = Axis::cyclic(rows, layout.tile_rows, grid.rows);
  Axis across = Axis::cyclic(cols, layout.tile_cols, grid.cols);
  down.source = layout.source_row;
  across.source = layout.source_col;
  return layout.grid_order == Order::row_major ? Distribution::row_by_row(down, across)
                                               : Distribution::row_by_row(across, down).transposed();
}

void require_alike(const char* name, const gridgemm::Matrix& matrix, const gridgemm::Matrix& like) {
  if (&Inside::context_of(matrix) != &Inside::context_of(like))
    throw bad_input("{} belongs to another context than the result does", name);
  if (matrix.type() != like.type()) {
    throw bad_input("{} is in {}, and the result in {}; they must have one type", name,
                    detail::name(matrix.type()), detail::name(like.type()));
  }
}

void require_shape(const char* name, const gridgemm::Matrix& matrix, Index rows, Index cols) {
  if (matrix.rows() != rows || matrix.cols() != cols) {
    throw bad_input("the shapes do not fit: {} is {}x{}, and should be {}x{}", name, matrix.rows(),
                    matrix.cols(), rows, cols);
  }
}

void require_writable(const char* name, const gridgemm::Matrix& target, const gridgemm::Matrix& source) {
  if (Inside::of(target).operand().conjugate) throw bad_input("the result cannot be a conjugated view");
  if (overlap(Inside::of(target), Inside::of(source)))
    throw bad_input("the result overlaps {} in memory", name);
}

Product agreed_product(Scalar alpha, const gridgemm::Matrix& a, const gridgemm::Matrix& b, Scalar beta,
                       const gridgemm::Matrix& c, const Choices& choices, const char* call,
                       const std::function<void()>& validate_more) {
  const auto arguments = [&] {
    return fmt::format("{}({}, {}, {}, {}, {}, {})", call, to_string(alpha), describe(a), describe(b),
                       to_string(beta), describe(c), describe(choices));
  };
  Inside::context_of(c).agree(arguments, [&] {
    require_alike("a", a, c);
    require_alike("b", b, c);
    if (a.cols() != b.rows()) {
      throw bad_input(
          "the shapes do not fit: a is {}x{}, and b is {}x{}; a needs as many columns as b has rows",
          a.rows(), a.cols(), b.rows(), b.cols());
    }
    require_shape("c", c, a.rows(), b.cols());
    validate_scalars(alpha, beta, c.type());
    validate_math(choices, {c.rows(), c.cols(), a.cols()}, c.type());
    validate_more();
  });
  return {alpha, Inside::of(a), Inside::of(b), beta, {}, Inside::of(c)};
}

}  // namespace gridgemm::detail
