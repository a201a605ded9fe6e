#include "api/gram.hpp"

#include <cmath>

#include "engine/aliasing.hpp"
#include "engine/redistribute.hpp"
#include "engine/storage.hpp"
#include "plan/borrowing.hpp"

namespace gridgemm::detail {
namespace {

/// Brings a b that is not a view up to date.
void refresh(Team& team, const Matrix& a, const Matrix& b) {
  redistribute(team, unconjugated(a).transposed(), b);
}

Matrix view_or_room(Team& team, const Matrix& a, const Operand& b) {
  return b.borrowed ? a.with(gram_op(a.operand(), b)) : Matrix::allocate(team, b, a.type());
}

}  // namespace

bool has_symmetry(Scalar alpha, Scalar beta, const Shape& shape, Op op) {
  return shape.m > 0 && shape.k > 0 && alpha != 0.0 && beta == 0.0 && (op == Op::t || alpha.imag() == 0);
}

std::optional<Product> as_gram(const Communicator& comm, const Product& product) {
  const Matrix& a = product.a;
  const Matrix& b = product.b;
  const Op op = gram_op(a.operand(), b.operand());
  // All ranks know this much alike, so most products cost no message.
  if (a.rows() != b.cols() ||
      !has_symmetry(product.alpha, product.beta, {a.rows(), b.cols(), a.cols()}, op) ||
      !same_placement(a.layout().transposed(), b.layout())) {
    return std::nullopt;
  }
  const bool alike = std::ranges::equal(a.shares(), b.shares(), same_elements, {}, &View::transposed);
  if (comm.min(Index{alike}) == 0) return std::nullopt;
  Product gram = product;
  gram.b = a.with(op);
  return gram;
}

Matrix second_operand(Team& team, const Matrix& a, const Operand& b) {
  Matrix matrix = view_or_room(team, a, b);
  if (!b.borrowed) refresh(team, a, matrix);
  return matrix;
}

void for_each_stretch(Team& team, const Plan& plan, const Product& product, const Progress& progress,
                      const std::function<void(const Product&, const Progress&)>& multiply) {
  const Index k = product.a.cols();
  Product part = product;
  part.a = Matrix::allocate(team, plan.a, plan.type);
  part.b = view_or_room(team, part.a, plan.b);
  for (Index from = 0; from < k; from += plan.shape.k) {
    const Index count = std::min(plan.shape.k, k - from);
    if (count < plan.shape.k) {  // zeros fill the last stretch, so that one plan serves them all
      team.run([&] {
        for (std::size_t i = 0; Worker & worker : team.workers())
          worker.device().scale(Queue::load, part.a.shares()[i++], 0);
      });
    }
    const Matrix room = part.a.sub(0, 0, plan.shape.m, count);
    read_matrix(team, unconjugated(product.a).sub(0, from, plan.shape.m, count).laid_out(room.layout()),
                room);
    if (!plan.b.borrowed) refresh(team, part.a, part.b);
    multiply(part, part_of(progress, double(from) / double(k), double(from + count) / double(k)));
    part.beta = 1;
  }
}

Progress part_of(const Progress& whole, double from, double to) {
  if (!whole) return {};
  return [=](double done) { whole(std::lerp(from, to, done)); };
}

}  // namespace gridgemm::detail
