#include "backend/device.hpp"

#include "backend/page_kernels.hpp"
#include "core/error.hpp"
#include "kernels/triangle/masked_copy.hpp"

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

/// Elements from one k to the next, in A and in B.
std::pair<Index, Index> k_steps(const BlasCall& call) {
  return {call.op_a == Op::n ? call.lda : 1, call.op_b == Op::n ? 1 : call.ldb};
}

/// The call with its operands moved on by that many elements.
BlasCall advanced(BlasCall call, Index in_a, Index in_b) {
  const Index bytes = call.precision == Precision::bf16 ? 2 : size_of(call.type);
  call.a += in_a * bytes;
  call.b += in_b * bytes;
  return call;
}

}  // namespace

void Device::copy(Queue queue, const View& from, const View& to, Scalar beta) {
  if (to.empty()) return;
  const bool turn = to.order == Order::row_major;
  do_copy(queue, turn ? from.transposed() : from, turn ? to.transposed() : to, wide(beta));
}

void Device::copy_triangle(Queue queue, const kernels::MaskedCopy& work) {
  if (!work.to.empty()) do_copy_triangle(queue, work.to.order == Order::row_major ? work.transposed() : work);
}

void Device::scale(Queue queue, const View& to, Scalar beta) {
  View zeros = to;
  zeros.data = nullptr;
  if (beta != 1.0) copy(queue, zeros, to, beta);
}

void Device::gemm(Scalar alpha, const View& a, const View& b, Scalar beta, const View& c, Precision precision,
                  const std::optional<PartialSums>& partial_sums) {
  if (c.empty()) return;
  if (a.cols.count == 0 || alpha == 0.0) return scale(Queue::compute, c, beta);
  const BlasCall call = blas_call(alpha, a, b, beta, c, precision);
  if (precision == Precision::vendor) return do_gemm(call);
  gemm_in_partial_sums(
      call, partial_sums.value_or(PartialSums(c.type, is_host(), c.rows.count * c.cols.count, a.cols.count)));
}

void Device::gemm(Scalar alpha, kernels::Pages a, kernels::Pages b, Scalar beta, kernels::Pages c,
                  const PartialSums& partial_sums) {
  if (a.count == 1 && c.count > 1 && b.transposed().folded() && c.transposed().folded())
    return gemm(alpha, b.transposed(), a.transposed(), beta, c.transposed(), partial_sums);
  // Folding would leave many partial sums too little room to run side by side.
  const bool folds = b.count == 1 && a.cols <= PartialSums::few * partial_sums.length();
  if (const auto all_a = a.folded(), all_c = c.folded(); folds && all_a && all_c) {
    a = *all_a;
    c = *all_c;
  }
  BlasCall call = blas_call(alpha, a.view(), b.view(), beta, c.view(), Precision::full);
  if (c.view().order == Order::row_major) std::swap(a, b);
  call.count = c.count;
  call.stride_a = a.page_step;
  call.stride_b = b.page_step;
  call.stride_c = c.page_step;
  gemm_in_partial_sums(call, partial_sums);
}

void Device::gemm_in_partial_sums(const BlasCall& call, const PartialSums& partial_sums) {
  const auto [m, n, k] = call.shape;
  const Index together = partial_sums.side_by_side(m * n, k);
  const bool in_turn = together == 1 || (call.count > 1 && k <= PartialSums::few * partial_sums.length());
  if (!in_turn && call.count > 1) {
    for (Index i = 0; i < call.count; ++i) {
      BlasCall page = advanced(call, i * call.stride_a, i * call.stride_b);
      page.c += i * call.stride_c * size_of(call.type);
      page.count = 1;
      gemm_in_partial_sums(page, partial_sums);
    }
    return;
  }

  const Index width = in_turn ? 1 : together;
  const Index length = round_up(ceil_div(k, width * ceil_div(k, width * partial_sums.length())), 32);
  const auto [a_step, b_step] = k_steps(call);
  BlasCall partial_sum = call;
  if (!in_turn) {
    partial_sum.beta = 0;
    partial_sum.c = partial_sum_workspace() + 2 * round_up(m * n, 16) * size_of(call.type);
    partial_sum.ldc = m;
    partial_sum.stride_a = length * a_step;
    partial_sum.stride_b = length * b_step;
    partial_sum.stride_c = m * n;
  }
  const Index partials = std::min(width, k / length);
  for (Index done = 0; done < k;) {
    partial_sum.shape.k = std::min(length, k - done);
    const Index count = std::clamp<Index>((k - done) / length, 1, width);
    if (!in_turn) partial_sum.count = count;
    do_gemm(advanced(partial_sum, done * a_step, done * b_step));
    partial_sum.beta = 1;
    done += count * partial_sum.shape.k;
  }
  if (in_turn) return;

  using kernels::Pages;
  const Type total = kernels::total_type(call.type, false);
  pages().run(
      kernels::Totalling{Pages::dense(partial_sum_workspace(), total, 1, 1, m * n, Order::row_major),
                         Pages::dense(partial_sum.c, call.type, 1, partials, m * n, Order::row_major)});
  const Pages c{call.c, call.type, 1, m, n, 0, 1, call.ldc};
  pages().run(
      kernels::Gathering{.to = c,
                         .from = Pages::dense(partial_sum_workspace(), total, 1, m, n, Order::column_major),
                         .added = call.beta == 0.0 ? Pages{} : c,
                         .beta = wide(call.beta)});
}

std::byte* Device::partial_sum_workspace() {
  if (partial_sum_workspace_.get() == nullptr)
    partial_sum_workspace_ = allocate(PartialSums::workspace(is_host()) + KiB);
  return partial_sum_workspace_.get();
}

void Device::fill_random(Queue queue, const View& to, const Runs& rows, const Runs& cols,
                         kernels::Draw draw) {
  if (to.empty()) return;
  const bool turn = to.order == Order::row_major;
  do_fill_random(queue, turn ? to.transposed() : to, turn ? cols : rows, turn ? rows : cols, turn, draw);
}

}  // namespace gridgemm::detail
