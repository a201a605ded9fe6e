#pragma once

#include "routines/batched/batch.hpp"
#include "routines/gemm/choices.hpp"
#include "routines/gemm/plan.hpp"
#include "runtime/team.hpp"

// A Gram product is one whose b is its a, transposed and perhaps conjugated, so that a * b is
// symmetric or Hermitian. It runs as the strips of SYRK (routines/syrk/triangle_blocks.hpp), a mirror copy,
// and then the addition of beta * C.

namespace gridgemm::detail {

/// The values as they are stored.
inline Matrix unconjugated(const Matrix& matrix) {
  return matrix.operand().conjugate ? matrix.conjugated() : matrix;
}

/// What makes b of a, and one triangle of c of the other.
inline Op gram_op(const Operand& a, const Operand& b) { return a.conjugate == b.conjugate ? Op::t : Op::c; }

/// Whether a Gram product with that beta may run as one. A checkpoint's slab is mirrored from those before
/// it, which must not have beta * C in them. Reproducible bits must depend neither on that, nor on room for
/// the old C.
inline bool may_mirror(Scalar beta, const Choices& choices, bool checkpoint = false) {
  return beta == 0.0 || (!checkpoint && choices.math != Math::reproducible);
}

/// Whether a product of a caller's arrays is one. Collective.
bool is_gram(const Communicator& comm, const Product& product);

/// Batch::gram. `same_elements` says whether b has a's elements. It is asked only if all else fits, which all
/// ranks know alike, so most batches cost no message.
std::optional<Op> gram_of(const Batch& batch, bool real_weights, const std::function<bool()>& same_elements);

/// The same, for a caller's arrays. Collective.
std::optional<Op> gram_of(const Communicator& comm, const Batch& batch);

/// A Gram product as it runs.
inline Product with_b_as_view(Product product) {
  product.b = product.a.with(gram_op(product.a.operand(), product.b.operand()));
  return product;
}

/// The b that a plan wants, from its a, which is in memory: a view if `b` is borrowed. Needs staging.
/// Collective.
Matrix second_operand(Team& team, const Matrix& a, const Operand& b);

/// Fills the a and b of `held`, in memory as the plan wants them, by one reading of a. It allocates them if
/// `held` has none. Zeros make up any of the plan's k that `stored_a` lacks. Needs staging. Collective.
void read_operands(Team& team, const Plan& plan, const Matrix& stored_a, Product& held,
                   const Progress& progress = {});

/// Reads a, which is in a store, in the stretches of an out_of_core_plan. `multiply` gets each stretch's
/// product, which adds to those before it, and the means to report its progress. Collective.
void for_each_stretch(Team& team, const Plan& plan, const Product& product, const Progress& progress,
                      const std::function<void(const Product&, const Progress&)>& multiply);

}  // namespace gridgemm::detail
