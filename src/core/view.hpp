#pragma once

#include <cstddef>

#include "core/runs.hpp"
#include "core/type.hpp"

namespace gridgemm::detail {

constexpr Order flipped(Order order) {
  return order == Order::column_major ? Order::row_major : Order::column_major;
}

/// The leading dimension that we give lines of this length. Long ones are padded to a multiple of 16 bytes,
/// without which a GPU's GEMM is a fifth slower.
constexpr Index padded(Index length) { return length < 512 ? length : round_up(length, 4); }

/// Some rows and columns of an array in host or device memory. It owns nothing.
struct View {
  std::byte* data = nullptr;
  Type type = Type::f64;
  Order order = Order::column_major;
  Index ld = 1;  ///< elements from one column to the next, or from one row to the next
  Runs rows;
  Runs cols;
  bool conjugate = false;           ///< elements are conjugated as they are read
  const Index* row_list = nullptr;  ///< see pick()
  const Index* col_list = nullptr;

  static constexpr View dense(std::byte* data, Type type, Index rows, Index cols, Order order) {
    const Index ld = std::max<Index>(order == Order::column_major ? rows : cols, 1);
    return {data, type, order, ld, Runs::range(0, rows), Runs::range(0, cols)};
  }

  /// Like dense(), with padded lines.
  static constexpr View aligned(std::byte* data, Type type, Index rows, Index cols, Order order) {
    View view = dense(data, type, rows, cols, order);
    view.ld = padded(view.ld);
    return view;
  }

  /// Elements in such an array.
  static constexpr Index room(Index rows, Index cols, Order order) {
    return order == Order::column_major ? padded(rows) * cols : rows * padded(cols);
  }

  [[nodiscard]] constexpr bool empty() const { return rows.count == 0 || cols.count == 0; }
  [[nodiscard]] constexpr Index bytes() const { return rows.count * cols.count * size_of(type); }

  /// Whether a pointer and a leading dimension describe it, as BLAS and DMA engines need.
  [[nodiscard]] constexpr bool plain() const {
    return rows.contiguous() && cols.contiguous() && row_list == nullptr && col_list == nullptr;
  }

  /// Which of the array's rows is row i, and which of its columns is column j.
  [[nodiscard]] constexpr Index row(Index i) const {
    return row_list == nullptr ? rows[i] : rows.start + row_list[i];
  }
  [[nodiscard]] constexpr Index col(Index j) const {
    return col_list == nullptr ? cols[j] : cols.start + col_list[j];
  }

  /// Elements from `data` to element (i, j).
  [[nodiscard]] constexpr Index offset(Index i, Index j) const {
    return order == Order::column_major ? row(i) + col(j) * ld : row(i) * ld + col(j);
  }

  /// The address of element (0, 0).
  [[nodiscard]] constexpr std::byte* origin() const { return data + offset(0, 0) * size_of(type); }

  [[nodiscard]] constexpr View transposed() const {
    return {data, type, flipped(order), ld, cols, rows, conjugate, col_list, row_list};
  }

  /// The rows and columns at these positions; see Runs::at.
  [[nodiscard]] constexpr View select(const Runs& some_rows, const Runs& some_cols) const {
    return {data, type, order, ld, rows.at(some_rows), cols.at(some_cols), conjugate};
  }

  /// Of a plain view: the rows and columns at listed positions, or all of them for a null list. The lists are
  /// in the device's memory. The result can be transposed and copied, and nothing more.
  [[nodiscard]] constexpr View pick(const Index* some_rows, Index row_count, const Index* some_cols,
                                    Index col_count) const {
    return {data,
            type,
            order,
            ld,
            Runs::range(rows.start, row_count),
            Runs::range(cols.start, col_count),
            conjugate,
            some_rows,
            some_cols};
  }
};

}  // namespace gridgemm::detail
