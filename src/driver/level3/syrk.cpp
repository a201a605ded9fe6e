// SYRK, HERK, SYR2K and HER2K.

#include "check/product_check.hpp"
#include "driver/copy.hpp"
#include "driver/level3/subproducts.hpp"
#include "routines/trsm/schedule.hpp"
#include "runtime/redistribute.hpp"
#include "runtime/storage.hpp"

namespace gridgemm::detail {
namespace {

/// Of the second product of SYR2K or HER2K.
Scalar mirrored_alpha(const StructuredProduct& call) {
  return is_hermitian(call.routine) ? std::conj(call.alpha) : call.alpha;
}

/// The strips of a Gram product. They are mirrored, as the check needs whole rows.
Matrix rank_k(Subproducts& parts, const StructuredProduct& call) {
  Matrix sum = parts.temporary_like(call.c);
  parts.multiply({call.alpha, call.a, call.a.with(call.mirror()), call.beta, call.stored_half(call.c), sum},
                 parts.check, call.a.cols() > 0);
  return sum;
}

/// The second product is the mirror image of the first, so one square product has the terms of both
/// triangles. Each of the two sums is checked as a product of the operands.
Matrix rank_2k(Subproducts& parts, const StructuredProduct& call) {
  const Op op = call.mirror();
  const Product second{mirrored_alpha(call),     call.b,
                       call.a.with(op),          call.beta,
                       call.stored_half(call.c), parts.temporary_like(call.c)};
  const Product first{call.alpha, call.a, call.b.with(op), 1, second.c, parts.temporary_like(call.c)};
  Slack slack = parts.multiply({first.alpha, first.a, first.b, 0, {}, first.c}, false);
  slack.more_roundings = 1;

  Team& team = parts.team();
  redistribute(team, first.c.with(op), second.c);
  if (call.beta != 0.0) add_matrix(team, call.beta, second.old_c, second.c);
  add_matrix(team, 1, second.c, first.c);
  if (parts.check) {
    for (const Product& claim : {second, first}) parts.require(check_product(team, claim, slack));
  }
  return first.c;
}

}  // namespace

void run_rank_update(Subproducts& parts, const StructuredProduct& call) {
  const bool twice = is_rank_2k(call.routine);
  if (parts.has_room(twice ? 2 : 1, call.c.layout()))
    return parts.commit(twice ? rank_2k(parts, call) : rank_k(parts, call), call.stored_half(call.c));

  const auto [cols, rows] =
      Halves::of(Runs::range(0, call.c.rows()), halves_of(call.c.layout().rows)[0].count, call.triangle);
  const Matrix& b = twice ? call.b : call.a;
  const Matrix rectangle = call.c.sub(rows, cols);
  parts.update(
      {call.alpha, call.a.row_range(rows), b.row_range(cols).with(call.mirror()), call.beta, {}, rectangle});
  if (twice)
    parts.update({mirrored_alpha(call),
                  b.row_range(rows),
                  call.a.row_range(cols).with(call.mirror()),
                  1,
                  {},
                  rectangle});
  for (const Runs& lines : {rows, cols}) {
    StructuredProduct half = call;
    half.a = call.a.row_range(lines);
    half.b = b.row_range(lines);
    half.c = call.c.sub(lines, lines);
    run_rank_update(parts, half);
  }
}

}  // namespace gridgemm::detail
