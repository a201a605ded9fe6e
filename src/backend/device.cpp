#include "backend/device.hpp"

#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

Op blas_op(const View& view) {
  const bool conjugate = view.conjugate && is_complex(view.type);
  if (!view.plain() || (conjugate && view.order == Order::column_major)) {
    throw failure("internal error: BLAS cannot take an operand that should have been packed");
  }
  if (view.order == Order::column_major) return Op::n;
  return conjugate ? Op::c : Op::t;
}

}  // namespace

void Device::copy(Queue queue, const View& from, const View& to, Scalar beta) {
  if (to.empty()) return;
  const bool turn = to.order == Order::row_major;
  do_copy(queue, turn ? from.transposed() : from, turn ? to.transposed() : to, wide(beta));
}

void Device::scale(Queue queue, const View& to, Scalar beta) {
  View zeros = to;
  zeros.data = nullptr;
  if (beta != 1.0) copy(queue, zeros, to, beta);
}

void Device::gemm(Scalar alpha, const View& a, const View& b, Scalar beta, const View& c,
                  Precision precision) {
  if (c.empty()) return;
  if (a.cols.count == 0 || alpha == 0.0) return scale(Queue::compute, c, beta);
  const bool turn = c.order == Order::row_major;
  const View left = turn ? b.transposed() : a;
  const View right = turn ? a.transposed() : b;
  // Views count in elements of c's type, which are twice the size of a bf16.
  const auto origin = [&](const View& view) {
    return view.data + (view.origin() - view.data) / (precision == Precision::bf16 ? 2 : 1);
  };
  do_gemm({c.type,
           {left.rows.count, right.cols.count, left.cols.count},
           blas_op(left),
           blas_op(right),
           alpha,
           beta,
           origin(left),
           left.ld,
           origin(right),
           right.ld,
           c.origin(),
           c.ld,
           precision});
}

void Device::fill_random(Queue queue, const View& to, const Runs& rows, const Runs& cols,
                         kernels::Draw draw) {
  if (to.empty()) return;
  const bool turn = to.order == Order::row_major;
  do_fill_random(queue, turn ? to.transposed() : to, turn ? cols : rows, turn ? rows : cols, turn, draw);
}

}  // namespace gridgemm::detail
