#include "driver/level3/level3.hpp"

#include "driver/level3/subproducts.hpp"
#include "driver/requests.hpp"

namespace gridgemm::detail {
namespace {

/// C = B A is the transpose of a call from the left.
void turn_to_left(StructuredProduct& call) {
  for (Matrix* matrix : {&call.a, &call.b, &call.c}) *matrix = matrix->transposed();
  call.triangle = flipped(call.triangle);
  call.side = Side::left;
}

void run_routine(Subproducts& parts, StructuredProduct call) {
  const auto [m, n, k] = call.shape();
  const bool has_terms = call.alpha != 0.0 && k > 0;
  if (is_triangular(call.routine)) call.beta = 0;
  if (m == 0 || n == 0 || (!has_terms && call.beta == 1.0)) return;

  if (is_rank_update(call.routine)) {
    if (!has_terms) {
      call.routine = is_hermitian(call.routine) ? Level3::herk : Level3::syrk;
      call.a = call.c.sub(0, 0, m, 0);
    }
    return run_rank_update(parts, call);
  }
  if (!has_terms)
    return parts.update({0, call.c.sub(0, 0, m, 0), call.c.sub(0, 0, 0, n), call.beta, {}, call.c});
  if (call.side == Side::right) turn_to_left(call);
  is_triangular(call.routine) ? run_trmm_or_trsm(parts, call) : run_symm(parts, call);
}

}  // namespace

Outcome run_level3(Context& context, StructuredProduct call, const Choices& choices, bool check) {
  context.requests().wait_until_idle();
  const Shape shape = call.shape();
  Subproducts parts(context, choices, check, call.c.type());
  try {
    run_routine(parts, std::move(call));
  } catch (const Error& error) {
    throw parts.as_it_stands(error);
  }
  return parts.outcome(shape);
}

}  // namespace gridgemm::detail
