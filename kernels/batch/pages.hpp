#pragma once

#include <optional>

#include "kernels/element.hpp"

namespace gridgemm::detail::kernels {

/// Matrices of one shape in a device's memory. It owns nothing. Steps are in elements, and one that is 0
/// repeats a page, a row or a column; a single page has that step.
struct Pages {
  std::byte* data = nullptr;
  Type type = Type::f64;
  Index count = 1;
  Index rows = 0;
  Index cols = 0;
  Index page_step = 0;
  Index row_step = 0;
  Index col_step = 0;
  bool conjugate = false;
  const Index* row_list = nullptr;  ///< see pick()
  Index first_row = 0;

  /// Pages like that plain view, which is the first. Each starts `lines` of its lines after the last.
  static constexpr Pages of(const View& first, Index count, Index lines) {
    const bool by_rows = first.order == Order::row_major;
    return {first.origin(),
            first.type,
            count,
            first.rows.count,
            first.cols.count,
            count == 1 ? 0 : lines * first.ld,
            by_rows ? first.ld : 1,
            by_rows ? 1 : first.ld,
            first.conjugate};
  }

  static constexpr Pages dense(std::byte* data, Type type, Index count, Index rows, Index cols, Order order) {
    return of(View::dense(data, type, rows, cols, order), count, order == Order::row_major ? rows : cols);
  }

  [[nodiscard]] constexpr bool empty() const { return count == 0 || rows == 0 || cols == 0; }

  [[nodiscard]] constexpr Index offset(Index page, Index i, Index j) const {
    return page * page_step + (row_list == nullptr ? i : row_list[i] - first_row) * row_step + j * col_step;
  }

  /// Whether neighbours in a row are nearer than neighbours in a column.
  [[nodiscard]] constexpr bool along_rows() const { return rows == 1 || (cols > 1 && col_step < row_step); }
  [[nodiscard]] constexpr Order order() const {
    return along_rows() ? Order::row_major : Order::column_major;
  }

  [[nodiscard]] constexpr Pages page(Index number) const {
    Pages one = *this;
    one.data += number * page_step * size_of(type);
    one.count = 1;
    one.page_step = 0;
    return one;
  }

  /// Those rows and columns, each a range.
  [[nodiscard]] constexpr Pages sub(const Runs& some_rows, const Runs& some_cols) const {
    Pages part = *this;
    part.data +=
        ((row_list == nullptr ? some_rows.start * row_step : 0) + some_cols.start * col_step) * size_of(type);
    if (row_list != nullptr) part.row_list += some_rows.start;
    part.rows = some_rows.count;
    part.cols = some_cols.count;
    return part;
  }

  /// Not after pick().
  [[nodiscard]] constexpr Pages transposed() const {
    return {data, type, count, cols, rows, page_step, col_step, row_step, conjugate};
  }

  /// The listed rows, where the list, which is on the device, calls our first row `first`.
  [[nodiscard]] constexpr Pages pick(const Index* list, Index length, Index first) const {
    return {data, type, count, length, cols, page_step, row_step, col_step, conjugate, list, first};
  }

  /// With a single row or column standing for any number.
  [[nodiscard]] constexpr Pages repeated() const {
    Pages all = *this;
    if (rows == 1 && row_list == nullptr) all.row_step = 0;
    if (cols == 1) all.col_step = 0;
    return all;
  }

  /// All pages, one below another, as one that BLAS can take.
  [[nodiscard]] std::optional<Pages> folded() const {
    const Index step = rows == 1 ? page_step : row_step;
    if (step == 0 || page_step != rows * step || (col_step != 1 && cols > 1)) return std::nullopt;
    return Pages{data, type, 1, count * rows, cols, 0, step, 1, conjugate};
  }

  /// The first page, which repeats no row or column.
  [[nodiscard]] constexpr View view() const {
    const bool by_rows = col_step == 1 && row_step >= cols;
    return {data,
            type,
            by_rows ? Order::row_major : Order::column_major,
            std::max<Index>(by_rows ? row_step : col_step, 1),
            Runs::range(-first_row, rows),
            Runs::range(0, cols),
            conjugate,
            row_list};
  }
};

}  // namespace gridgemm::detail::kernels
