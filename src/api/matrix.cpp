#include "api/arguments.hpp"
#include "driver/copy.hpp"
#include "driver/wrapping.hpp"
#include "routines/algebra/elementwise.hpp"
#include "runtime/generate.hpp"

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

std::vector<Index> listed(const detail::Runs& runs) {
  std::vector<Index> indices(runs.count);
  for (Index i = 0; i < runs.count; ++i) indices[i] = runs[i];
  return indices;
}

}  // namespace

Matrix detail::new_matrix(const gridgemm::Context& context, Index rows, Index cols, Type type,
                          const Layout& layout) {
  Context& inside = Inside::of(context);
  return inside.call([&] {
    const Operand operand{agreed_distribution(context, rows, cols, type, layout), Residence::device,
                          layout.order};
    return Inside::matrix(context, inside.allocate(operand, type), layout);
  });
}

Matrix::Matrix(Context context, detail::Matrix matrix, const Layout& layout)
    : context_(std::move(context)),
      matrix_(std::make_shared<detail::IdentifiedMatrix>(detail::IdentifiedMatrix{
          std::move(matrix), {Inside::of(context_).next_matrix_number()}, layout})) {}

Matrix::Matrix(const Context& context, Index rows, Index cols, Type type, const Layout& layout)
    : Matrix(detail::new_matrix(context, rows, cols, type, layout)) {
  detail::Context& inside = Inside::of(context);
  inside.call([&] {
    detail::Team& team = inside.team();
    team.run([&] {
      for (std::size_t i = 0; const detail::View& share : matrix_->shares())
        team.workers()[i++].device().scale(detail::Queue::store, share, 0);
    });
  });
}

Matrix Matrix::eye(const Context& context, Index n, Type type, const Layout& layout) {
  Matrix matrix(context, n, n, type, layout);
  detail::Context& inside = Inside::of(context);
  inside.call([&] {
    inside.with_room([&] { inside.reserve_staging(); });
    fill_diagonal(inside.team(), Inside::of(matrix), 1);
  });
  return matrix;
}

Matrix Matrix::random(const Context& context, Index rows, Index cols, Type type, std::uint64_t seed,
                      const Layout& layout) {
  Matrix matrix = detail::new_matrix(context, rows, cols, type, layout);
  detail::Context& inside = Inside::of(context);
  inside.call([&] {
    inside.agree([&] { return fmt::format("random(seed {})", seed); }, [] {});
    inside.with_room([&] { inside.reserve_staging(); });
    fill_random(inside.team(), Inside::of(matrix), {.seed = seed});
  });
  return matrix;
}

Matrix Matrix::wrap(const Context& context, Index rows, Index cols, Type type, const Layout& layout,
                    const std::vector<Array>& arrays) {
  detail::Context& inside = Inside::of(context);
  return inside.call([&] {
    return Matrix(context,
                  wrap_arrays(inside, agreed_distribution(context, rows, cols, type, layout), type,
                              layout.order, arrays),
                  layout);
  });
}

Index Matrix::rows() const { return Inside::of(*this).rows(); }
Index Matrix::cols() const { return Inside::of(*this).cols(); }
Type Matrix::type() const { return Inside::of(*this).type(); }

Layout Matrix::layout() const {
  const detail::IdentifiedMatrix& inside = Inside::of(*this);
  Layout layout = inside.whole_layout;
  if (inside.identity.transposed) {
    std::swap(layout.tile_rows, layout.tile_cols);
    layout.grid_order = detail::flipped(layout.grid_order);
  }
  layout.grid_rows = inside.layout().rows.procs;
  layout.grid_cols = inside.layout().cols.procs;
  layout.source_row = inside.layout().rows.source;
  layout.source_col = inside.layout().cols.source;
  layout.order = inside.order();
  return layout;
}

Matrix Matrix::sub(Index row, Index col, Index rows, Index cols) const {
  if (std::min({row, col, rows, cols}) < 0 || rows > this->rows() - row || cols > this->cols() - col) {
    throw detail::bad_input("{}x{} elements from ({}, {}) are not all in a {}x{} matrix", rows, cols, row,
                            col, this->rows(), this->cols());
  }
  detail::Identity identity = Inside::of(*this).identity;
  identity.row += identity.transposed ? col : row;
  identity.col += identity.transposed ? row : col;
  return Inside::view(*this, {matrix_->sub(row, col, rows, cols), identity, Inside::of(*this).whole_layout});
}

Matrix Matrix::with(Op op) const {
  detail::Identity identity = Inside::of(*this).identity;
  identity.transposed ^= op != Op::n;
  return Inside::view(*this, {matrix_->with(op), identity, Inside::of(*this).whole_layout});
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
