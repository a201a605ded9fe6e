#include "driver/combine.hpp"

#include "driver/copy.hpp"
#include "routines/gemm/planner/fixed_layouts.hpp"
#include "runtime/aliasing.hpp"

namespace gridgemm::detail {
namespace {

Matrix on_devices_like(Context& context, const Matrix& like, Type type) {
  return context.allocate({like.layout(), Residence::device, like.order()}, type);
}

bool on_any_rank(const Context& context, bool here) { return context.comm().max(Index{here ? 1 : 0}) != 0; }

/// Whether each element of `to` can be computed from `from` where that lies, and in any order. Collective.
bool readable_in_place(const Context& context, const Matrix& from, const Matrix& to) {
  if (from.residence() != Residence::device || !same_placement(from.layout(), to.layout())) return false;
  const bool same = from.type() == to.type() && std::ranges::equal(from.shares(), to.shares(), same_elements);
  return !on_any_rank(context, !same && overlap(from, to));
}

/// Has `compute` set a matrix on the devices: `to` itself, or one that is then copied there.
void compute_on_devices(Context& context, const Matrix& to,
                        const std::function<void(const Matrix&)>& compute) {
  if (to.residence() == Residence::device) return compute(to);
  const Matrix result = on_devices_like(context, to, to.type());
  compute(result);
  copy_matrix(context, result, to);
}

}  // namespace

void combine(Context& context, std::vector<ScaledMatrix> terms, const Matrix& to) {
  if (to.rows() == 0 || to.cols() == 0) return;
  if (to.operand().conjugate) {
    for (ScaledMatrix& term : terms) term = {std::conj(term.factor), term.matrix.conjugated()};
    return combine(context, std::move(terms), to.conjugated());
  }
  const auto& [factor, first] = terms.front();
  const bool copies = terms.size() == 1 && factor == 1.0 && first.type() == to.type();
  if (copies && !on_any_rank(context, overlap(first, to))) return copy_matrix(context, first, to);

  compute_on_devices(context, to, [&](const Matrix& result) {
    for (ScaledMatrix& term : terms) {
      if (readable_in_place(context, term.matrix, result)) continue;
      const Matrix placed = on_devices_like(context, result, term.matrix.type());
      copy_matrix(context, term.matrix, placed);
      term.matrix = placed;
    }
    combine_shares(context.team(), terms, result);
  });
}

void fill_matrix(Context& context, const Matrix& to, Scalar value) {
  if (to.rows() == 0 || to.cols() == 0) return;
  if (to.operand().conjugate) return fill_matrix(context, to.conjugated(), std::conj(value));
  compute_on_devices(context, to, [&](const Matrix& result) {
    context.reserve_staging();
    fill(context.team(), result, value);
  });
}

}  // namespace gridgemm::detail
