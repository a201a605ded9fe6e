#include "driver/gram.hpp"

#include "driver/copy.hpp"
#include "routines/gemm/planner/fixed_layouts.hpp"
#include "runtime/aliasing.hpp"
#include "runtime/redistribute.hpp"

namespace gridgemm::detail {
namespace {

/// Gives one operand the other's values.
void copy_across(Team& team, const Matrix& from, const Matrix& to) {
  redistribute(team, unconjugated(from).transposed(), to);
}

/// How many workers share a line, as it is stored.
int line_owners(const Matrix& x) {
  return (x.order() == Order::row_major ? x.layout().cols : x.layout().rows).procs;
}

Matrix view_or_room(Team& team, const Matrix& a, const Operand& b) {
  return b.borrowed ? a.with(gram_op(a.operand(), b)) : Matrix::allocate(team, b, a.type());
}

/// Whether one triangle would give the other, if b has a's elements.
bool could_be_gram(const Product& p) {
  return p.a.rows() == p.b.cols() && p.a.rows() > 0 && p.a.cols() > 0 && p.alpha != 0.0 &&
         (gram_op(p.a.operand(), p.b.operand()) == Op::t || p.alpha.imag() == 0);
}

bool is_transpose(const Communicator& comm, const Matrix& a, const Matrix& b) {
  return same_placement(a.layout().transposed(), b.layout()) &&
         comm.min(Index{std::ranges::equal(a.shares(), b.shares(), same_elements, {}, &View::transposed)}) ==
             1;
}

}  // namespace

bool is_gram(const Communicator& comm, const Product& product) {
  return could_be_gram(product) && is_transpose(comm, product.a, product.b);
}

std::optional<Op> gram_of(const Batch& batch, bool real_weights, const std::function<bool()>& same_elements) {
  if (!batch.b || batch.rows || batch.reduce != Reduction::none || batch.pages() == 0 ||
      batch.a.pages != batch.b->pages || batch.a.downward() == batch.b->downward() ||
      !could_be_gram({batch.alpha, batch.a.page(0), batch.b->page(0)}) ||
      (batch.beta != 0.0 && (batch.pages() > 1 || !batch.plain()))) {
    return std::nullopt;
  }
  const Op op = gram_op(batch.a.matrix.operand(), batch.b->matrix.operand());
  return (op == Op::t || !batch.inner || real_weights) && same_elements() ? std::optional(op) : std::nullopt;
}

std::optional<Op> gram_of(const Communicator& comm, const Batch& batch) {
  return gram_of(batch, false, [&] { return is_transpose(comm, batch.a.matrix, batch.b->matrix); });
}

Matrix second_operand(Team& team, const Matrix& a, const Operand& b) {
  Matrix matrix = view_or_room(team, a, b);
  if (!b.borrowed) copy_across(team, a, matrix);
  return matrix;
}

void read_operands(Team& team, const Plan& plan, const Matrix& stored_a, Product& held,
                   const Progress& progress) {
  if (held.a.shares().empty()) {
    held.a = Matrix::allocate(team, plan.a, plan.type);
    held.b = view_or_room(team, held.a, plan.b);
  }
  // Whole lines of a file are read fastest.
  const bool b_first = !plan.b.borrowed && line_owners(held.b) < line_owners(held.a);
  const Matrix& first = b_first ? held.b : held.a;
  if (stored_a.cols() < plan.shape.k) {
    team.run([&] {
      for (std::size_t i = 0; Worker & worker : team.workers())
        worker.device().scale(Queue::load, first.shares()[i++], 0);
    });
  }
  const Matrix room = (b_first ? first.transposed() : first).sub(0, 0, stored_a.rows(), stored_a.cols());
  read_input(team, unconjugated(stored_a).laid_out(room.layout()), room, progress);
  if (!plan.b.borrowed) copy_across(team, first, b_first ? held.a : held.b);
}

void for_each_stretch(Team& team, const Plan& plan, const Product& product, const Progress& progress,
                      const std::function<void(const Product&, const Progress&)>& multiply) {
  const Index k = product.a.cols();
  Product part{.alpha = product.alpha, .old_c = product.c, .c = product.c};
  for (Index from = 0; from < k; from += plan.shape.k) {
    const Index count = std::min(plan.shape.k, k - from);
    read_operands(team, plan, product.a.sub(0, from, plan.shape.m, count), part);
    multiply(part, part_of(progress, double(from) / double(k), double(from + count) / double(k)));
    part.beta = 1;
  }
}

}  // namespace gridgemm::detail
