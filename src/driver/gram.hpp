#pragma once

#include "routines/batched/batch.hpp"
#include "routines/gemm/plan.hpp"
#include "runtime/team.hpp"

// A Gram product is one whose b is its a, transposed and perhaps conjugated, and whose result is therefore
// symmetric or Hermitian. See routines/syrk/triangle_blocks.hpp for how it runs.

namespace gridgemm::detail {

/// The values as they are stored.
inline Matrix unconjugated(const Matrix& matrix) {
  return matrix.operand().conjugate ? matrix.conjugated() : matrix;
}

/// What makes b of a, and one triangle of c of the other.
inline Op gram_op(const Operand& a, const Operand& b) { return a.conjugate == b.conjugate ? Op::t : Op::c; }

/// Whether one triangle would give the other, if b has a's elements. All ranks know this much alike, so most
/// products cost no message.
bool could_be_gram(const Product& p);

/// Batch::gram, if b has a's elements.
std::optional<Op> could_be_gram(const Batch& batch, bool real_weights);

/// The product with its b as a view of its a, if it is a Gram product of a caller's arrays. Collective.
std::optional<Product> as_gram(const Communicator& comm, const Product& product);

/// Batch::gram, for a batch of a caller's arrays. Collective.
std::optional<Op> gram_in_memory(const Communicator& comm, const Batch& batch);

/// The b that a plan wants, from its a, which is in memory: a view if `b` is borrowed. Needs staging.
/// Collective.
Matrix second_operand(Team& team, const Matrix& a, const Operand& b);

/// Fills the a and b of `held`, in memory as the plan wants them, by one reading of a. It allocates them if
/// `held` has none. Zeros make up any of the plan's k that `stored_a` lacks. Needs staging. Collective.
void read_operands(Team& team, const Plan& plan, const Matrix& stored_a, Product& held,
                   const Progress& progress = {});

/// Reads a, which is in a store, in the stretches of a stretch_plan. `multiply` gets each stretch's product,
/// which adds to those before it, and the means to report its progress. Collective.
void for_each_stretch(Team& team, const Plan& plan, const Product& product, const Progress& progress,
                      const std::function<void(const Product&, const Progress&)>& multiply);

/// Reports work that is the part [from, to) of a whole; empty if `whole` is.
Progress part_of(const Progress& whole, double from, double to);

}  // namespace gridgemm::detail
