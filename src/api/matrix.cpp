#include "api/arguments.hpp"
#include "driver/copy.hpp"
#include "driver/wrapping.hpp"

namespace gridgemm {

using detail::Inside;

namespace {

detail::Distribution agreed_distribution(const Context& context, Index rows, Index cols, Type type,
                                         const Layout& layout) {
  detail::Distribution distribution;
  Inside::of(context).agree(
      [&] {
        return fmt::format("Matrix({}x{} {}, {})", rows, cols, detail::name(type), detail::describe(layout));
      },
      [&] { distribution = detail::distribution_of(layout, rows, cols, type, context.workers()); });
  return distribution;
}

detail::Matrix zeros(const Context& context, Index rows, Index cols, Type type, const Layout& layout) {
  detail::Context& inside = Inside::of(context);
  return inside.call([&] {
    detail::Matrix matrix = inside.allocate(
        {agreed_distribution(context, rows, cols, type, layout), detail::Residence::device, layout.order},
        type);
    detail::Team& team = inside.team();
    team.run([&] {
      for (std::size_t i = 0; const detail::View& share : matrix.shares())
        team.workers()[i++].device().scale(detail::Queue::store, share, 0);
    });
    return matrix;
  });
}

std::vector<Index> listed(const detail::Runs& runs) {
  std::vector<Index> indices(runs.count);
  for (Index i = 0; i < runs.count; ++i) indices[i] = runs[i];
  return indices;
}

}  // namespace

Matrix::Matrix(Context context, detail::Matrix matrix)
    : context_(std::move(context)),
      matrix_(std::make_shared<detail::IdentifiedMatrix>(
          detail::IdentifiedMatrix{std::move(matrix), {Inside::of(context_).next_matrix_number()}})) {}

Matrix::Matrix(const Context& context, Index rows, Index cols, Type type, const Layout& layout)
    : Matrix(context, zeros(context, rows, cols, type, layout)) {}

Matrix Matrix::wrap(const Context& context, Index rows, Index cols, Type type, const Layout& layout,
                    const std::vector<Array>& arrays) {
  detail::Context& inside = Inside::of(context);
  return inside.call([&] {
    return Matrix(context, wrap_arrays(inside, agreed_distribution(context, rows, cols, type, layout), type,
                                       layout.order, arrays));
  });
}

Index Matrix::rows() const { return Inside::of(*this).rows(); }
Index Matrix::cols() const { return Inside::of(*this).cols(); }
Type Matrix::type() const { return Inside::of(*this).type(); }

Matrix Matrix::sub(Index row, Index col, Index rows, Index cols) const {
  if (std::min({row, col, rows, cols}) < 0 || rows > this->rows() - row || cols > this->cols() - col) {
    throw detail::bad_input("{}x{} elements from ({}, {}) are not all in a {}x{} matrix", rows, cols, row,
                            col, this->rows(), this->cols());
  }
  detail::Identity identity = Inside::of(*this).identity;
  identity.row += identity.transposed ? col : row;
  identity.col += identity.transposed ? row : col;
  return Inside::view(*this, {matrix_->sub(row, col, rows, cols), identity});
}

Matrix Matrix::with(Op op) const {
  detail::Identity identity = Inside::of(*this).identity;
  identity.transposed ^= op != Op::n;
  return Inside::view(*this, {matrix_->with(op), identity});
}

std::vector<Part> Matrix::parts() const {
  std::vector<Part> parts;
  for (const detail::Worker& worker : Inside::context_of(*this).team().workers()) {
    const detail::View& view = matrix_->shares().at(parts.size());
    const detail::Share share = matrix_->layout().share(worker.number());
    parts.push_back({{view.empty() ? nullptr : view.origin(), view.ld},
                     view.order,
                     matrix_->residence() == detail::Residence::device && !worker.device().is_host(),
                     matrix_->operand().conjugate,
                     listed(share.rows),
                     listed(share.cols)});
  }
  return parts;
}

void redistribute(const Matrix& from, const Matrix& to) {
  detail::Context& inside = Inside::context_of(to);
  inside.call([&] {
    inside.agree(
        [&] { return fmt::format("redistribute({}, {})", detail::describe(from), detail::describe(to)); },
        [&] {
          detail::require_alike("the source", from, to);
          detail::require_shape("the result", to, from.rows(), from.cols());
          detail::require_writable("the source", to, from);
        });
    inside.requests().wait_until_idle();
    inside.with_room([&] { copy_matrix(inside, Inside::of(from), Inside::of(to)); });
  });
}

}  // namespace gridgemm
