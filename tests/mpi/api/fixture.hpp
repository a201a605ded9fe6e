#pragma once

#include <gmock/gmock.h>

#include <list>

#include "gridgemm/gridgemm.hpp"
#include "tests/mpi/support.hpp"
#include "tests/random.hpp"

namespace gridgemm {

using detail::Dense;
using detail::Random;
using testing::HasSubstr;

/// Calls visit(element, value) for each element of the parts, which are in host memory.
void for_each_element(const std::vector<Part>& parts, Type type, Dense& values, const auto& visit) {
  for (const Part& part : parts) {
    detail::kernels::with_element(type, [&]<class E>(E) {
      for (Index i = 0; i < std::ssize(part.rows); ++i) {
        for (Index j = 0; j < std::ssize(part.cols); ++j) {
          const Index at = part.order == Order::column_major ? i + j * part.array.ld : i * part.array.ld + j;
          visit(static_cast<E*>(part.array.data)[at], values(part.rows[i], part.cols[j]));
        }
      }
    });
  }
}

class LibraryTest : public testing::TestWithParam<bool> {
 protected:
  Layout any_layout() {
    if (random.between(0, 3) == 0) return {};
    const auto rows = int(random.between(1, context.workers()));
    const auto cols = int(random.between(1, context.workers() / rows));
    return {rows,
            cols,
            random.between(1, 9),
            random.between(1, 9),
            int(random.between(0, rows - 1)),
            int(random.between(0, cols - 1)),
            random.order(),
            random.order()};
  }

  Dense integers(Index rows, Index cols) {
    return {rows, cols, [&](Index, Index) {
              return detail::rounded({double(random.between(-4, 4)), double(random.between(-4, 4))}, type);
            }};
  }

  /// In ordinary host arrays, with gaps between their lines.
  Matrix on_host(Dense values, const Layout& layout) {
    std::vector<Array> arrays;
    for (const Part& part : Matrix(context, values.rows, values.cols, type, layout).parts()) {
      const Index ld = std::ssize(part.order == Order::column_major ? part.rows : part.cols) + 3;
      arrays.push_back({memory.emplace_back(ld * (part.rows.size() + part.cols.size())).data(), ld});
    }
    Matrix matrix = Matrix::wrap(context, values.rows, values.cols, type, layout, arrays);
    for_each_element(matrix.parts(), type, values, []<class E>(E& element, Scalar value) {
      element = E::of(typename E::Real(value.real()), typename E::Real(value.imag()));
    });
    return matrix;
  }

  Matrix owned(const Dense& values, const Layout& layout = {}) {
    Matrix matrix(context, values.rows, values.cols, type, layout);
    redistribute(on_host(values, any_layout()), matrix);
    return matrix;
  }

  /// Owned, in host arrays, or wrapped around an owned matrix's arrays.
  Matrix anywhere(const Dense& values) {
    const Layout layout = any_layout();
    if (random.between(0, 2) == 0) return on_host(values, layout);
    const Matrix matrix = kept.emplace_back(owned(values, layout));
    std::vector<Array> arrays;
    for (const Part& part : matrix.parts()) arrays.push_back(part.array);
    return random.coin() ? matrix : Matrix::wrap(context, values.rows, values.cols, type, layout, arrays);
  }

  Dense values_of(const Matrix& matrix) {
    Dense values(matrix.rows(), matrix.cols(), [](Index, Index) { return 0.0; });
    const Matrix copy = on_host(values, any_layout());
    redistribute(matrix, copy);
    for_each_element(copy.parts(), type, values, [](const auto& element, Scalar& value) {
      value = {element.re(), element.im()};
    });
    MPI_Allreduce(MPI_IN_PLACE, values.values.data(), 2 * int(values.values.size()), MPI_DOUBLE, MPI_SUM,
                  comm);
    return values;
  }

  /// A view with these values, somewhere in a larger matrix.
  Matrix any_view(const Dense& values) {
    const Op op = random.pick({Op::n, Op::t, Op::c});
    const Index row = random.between(0, 5);
    const Index col = random.between(0, 5);
    const auto [rows, cols] =
        op == Op::n ? std::pair(values.rows, values.cols) : std::pair(values.cols, values.rows);
    Dense whole = integers(rows + row + 2, cols + col + 2);
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < cols; ++j)
        whole(row + i, col + j) = op == Op::n   ? values(i, j)
                                  : op == Op::t ? values(j, i)
                                                : std::conj(values(j, i));
    }
    return anywhere(whole).sub(row, col, rows, cols).with(op);
  }

  static std::string refusal(const std::function<void()>& call, Status status = Status::bad_input) {
    try {
      call();
    } catch (const Error& error) {
      EXPECT_EQ(error.status(), status) << error.what();
      EXPECT_TRUE(error.on_all_ranks()) << error.what();
      return error.what();
    }
    return "no error";
  }

  static Dense times(const Dense& a, const Dense& b) { return reference(1, a, b, 0, a); }

  MPI_Comm comm = GetParam() ? MPI_COMM_SELF : MPI_COMM_WORLD;
  Context context{comm, detail::test_options()};
  Random random{51};
  Type type = Type::f64;
  std::list<std::vector<Scalar>> memory;
  std::vector<Matrix> kept;
};

}  // namespace gridgemm
