#include "backend/device.hpp"

#include "core/error.hpp"
#include "kernels/pages.hpp"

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

BlasCall blas_call(Scalar alpha, const View& a, const View& b, Scalar beta, const View& c,
                   Precision precision) {
  const bool turn = c.order == Order::row_major;
  const View left = turn ? b.transposed() : a;
  const View right = turn ? a.transposed() : b;
  // Views count in elements of c's type, which are twice the size of a bf16.
  const auto origin = [&](const View& view) {
    return view.data + (view.origin() - view.data) / (precision == Precision::bf16 ? 2 : 1);
  };
  return {c.type,        {left.rows.count, right.cols.count, left.cols.count},
          blas_op(left), blas_op(right),
          alpha,         beta,
          origin(left),  left.ld,
          origin(right), right.ld,
          c.origin(),    c.ld,
          precision};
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
  do_gemm(blas_call(alpha, a, b, beta, c, precision));
}

void Device::gemm(Scalar alpha, kernels::Pages a, kernels::Pages b, Scalar beta, kernels::Pages c) {
  if (a.count == 1 && c.count > 1 && b.transposed().folded() && c.transposed().folded())
    return gemm(alpha, b.transposed(), a.transposed(), beta, c.transposed());
  if (const auto all_a = a.folded(), all_c = c.folded(); b.count == 1 && all_a && all_c) {
    a = *all_a;
    c = *all_c;
  }
  BlasCall call = blas_call(alpha, a.view(), b.view(), beta, c.view(), Precision::full);
  if (c.view().order == Order::row_major) std::swap(a, b);
  call.count = c.count;
  call.stride_a = a.page_step;
  call.stride_b = b.page_step;
  call.stride_c = c.page_step;
  do_gemm(call);
}

void Device::fill_random(Queue queue, const View& to, const Runs& rows, const Runs& cols,
                         kernels::Draw draw) {
  if (to.empty()) return;
  const bool turn = to.order == Order::row_major;
  do_fill_random(queue, turn ? to.transposed() : to, turn ? cols : rows, turn ? rows : cols, turn, draw);
}

}  // namespace gridgemm::detail
