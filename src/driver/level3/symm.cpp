// SYMM and HEMM.

#include "check/fingerprint.hpp"
#include "driver/copy.hpp"
#include "driver/level3/subproducts.hpp"
#include "routines/syrk/symmetrize.hpp"
#include "routines/trsm/schedule.hpp"

namespace gridgemm::detail {
namespace {

/// Both triangles of A. The check holds each to the fingerprint of the caller's.
Matrix in_full(Subproducts& parts, const StructuredProduct& call) {
  if (call.a.operand().conjugate) {
    StructuredProduct as_stored = call;
    as_stored.a = call.a.conjugated();
    return in_full(parts, as_stored).conjugated();
  }
  Matrix full = parts.temporary_like(call.a);
  const Index scratch = std::clamp(parts.panel_bytes(), KiB, 2 * MiB);
  Team& team = parts.team(scratch);
  copy_matrix(parts.context, call.stored_half(call.a), full);
  symmetrize(team, call.triangle == Triangle::upper ? full : full.transposed(), Runs::range(0, full.rows()),
             call.mirror(), scratch);
  if (!parts.check) return full;
  const std::string given = fingerprint(team, call.stored_half(call.a));
  for (const Op op : {Op::n, call.mirror()}) {
    if (fingerprint(team, call.stored_half(full.with(op))) != given)
      parts.require({.ok = false, .fault = "A changed while its triangle was mirrored"});
  }
  return full;
}

}  // namespace

void run_symm(Subproducts& parts, const StructuredProduct& call) {
  if (parts.has_room(1, call.a.layout()))
    return parts.update({call.alpha, in_full(parts, call), call.b, call.beta, {}, call.c});

  const auto [cols, rows] =
      Halves::of(Runs::range(0, call.a.rows()), halves_of(call.a.layout().rows)[0].count, call.triangle);
  const Matrix rectangle = call.a.sub(rows, cols);
  for (const auto& [own, other, beside] :
       {std::tuple(rows, cols, rectangle), {cols, rows, rectangle.with(call.mirror())}}) {
    StructuredProduct half = call;
    half.a = call.a.sub(own, own);
    half.b = call.b.row_range(own);
    half.c = call.c.row_range(own);
    half.beta = 1;
    parts.update({call.alpha, beside, call.b.row_range(other), call.beta, {}, half.c});
    run_symm(parts, half);
  }
}

}  // namespace gridgemm::detail
