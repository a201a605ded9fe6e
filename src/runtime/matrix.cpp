#include "runtime/matrix.hpp"

#include "runtime/team.hpp"

namespace gridgemm::detail {

Matrix Matrix::allocate(Team& team, const Operand& operand, Type type) {
  Matrix matrix = wrap(operand, type, team.workers().front().number(), {});
  const auto buffers = std::make_shared<std::vector<Buffer>>();
  matrix.memory_ = buffers;
  const auto pinning = team.expect_on_gpus(double(operand.layout.largest_share()) * 1e-7);
  team.comm().agree([&] {
    for (Worker& worker : team.workers()) {
      const Share share = operand.layout.share(worker.number());
      buffers->push_back(worker.allocate(
          operand.residence, View::room(share.rows.count, share.cols.count, operand.order) * size_of(type)));
      matrix.shares_.push_back(
          View::aligned(buffers->back().data(), type, share.rows.count, share.cols.count, operand.order));
    }
  });
  return matrix;
}

Matrix Matrix::wrap(const Operand& operand, Type type, int first_worker, std::vector<View> shares) {
  Matrix matrix;
  matrix.operand_ = operand;
  matrix.type_ = type;
  matrix.first_worker_ = first_worker;
  matrix.shares_ = std::move(shares);
  return matrix;
}

Matrix Matrix::in_store(std::shared_ptr<Store> store, const Distribution& layout) {
  Matrix matrix;
  matrix.operand_ = {layout, Residence::file, store->header().order};
  matrix.type_ = store->header().type;
  matrix.store_ = std::move(store);
  return matrix;
}

Matrix Matrix::transposed() const {
  Matrix result = *this;
  result.operand_.layout = layout().transposed();
  result.operand_.order = flipped(order());
  for (View& share : result.shares_) share = share.transposed();
  std::swap(result.row_, result.col_);
  result.turned_ = !turned_;
  if (mask_) result.mask_ = mask_->transposed();
  return result;
}

Matrix Matrix::conjugated() const {
  Matrix result = *this;
  result.operand_.conjugate = is_complex(type_) && !operand_.conjugate;
  return result;
}

Matrix Matrix::with(Op op) const {
  if (op == Op::n) return *this;
  return op == Op::t ? transposed() : transposed().conjugated();
}

Matrix Matrix::sub(Index row, Index col, Index row_count, Index col_count) const {
  Matrix result = *this;
  result.operand_.layout = layout().sub(row, col, row_count, col_count);
  for (int i = 0; i < std::ssize(shares_); ++i) {
    const auto [own_rows, own_cols] = layout().share(first_worker_ + i);
    result.shares_[i] = shares_[i].select(own_rows.positions_of(own_rows.within(row, row + row_count)),
                                          own_cols.positions_of(own_cols.within(col, col + col_count)));
  }
  result.row_ += row;
  result.col_ += col;
  if (mask_) result.mask_ = mask_->from(row, col);
  return result;
}

Matrix Matrix::masked(Triangle triangle, OnDiagonal diagonal) const {
  Matrix result = *this;
  result.mask_ = {triangle, diagonal};
  return result;
}

Matrix Matrix::unmasked() const {
  Matrix result = *this;
  result.mask_.reset();
  return result;
}

View Matrix::view(const Worker& worker, const Runs& some_rows, const Runs& some_cols) const {
  const Share own = layout().share(worker.number());
  View result = shares_.at(worker.number() - first_worker_)
                    .select(own.rows.positions_of(some_rows), own.cols.positions_of(some_cols));
  result.conjugate = operand_.conjugate;
  return result;
}

View Matrix::first_share() const {
  View result = shares_.front();
  result.conjugate = operand_.conjugate;
  return result;
}

Matrix Matrix::laid_out(const Distribution& other) const {
  Matrix result = *this;
  result.operand_.layout = other;
  result.shares_.clear();
  return result;
}

Matrix Matrix::through(std::shared_ptr<Store> other) const {
  Matrix result = *this;
  result.store_ = std::move(other);
  return result;
}

void Matrix::read(const Runs& some_rows, const Runs& some_cols, std::byte* dense) const {
  const Share part = in_store_terms(some_rows, some_cols);
  store_->read(part.rows, part.cols, dense, Access::independent);
}

void Matrix::write(const Runs& some_rows, const Runs& some_cols, const std::byte* dense) const {
  const Share part = in_store_terms(some_rows, some_cols);
  store_->write(part.rows, part.cols, dense, Access::independent);
}

void Matrix::expect_write(const Share& part) const {
  const auto [stored_rows, stored_cols] = in_store_terms(part.rows, part.cols);
  store_->expect_write(stored_rows, stored_cols);
}

Share Matrix::in_store_terms(const Runs& some_rows, const Runs& some_cols) const {
  Share part{some_rows.shifted(row_), some_cols.shifted(col_)};
  if (turned_) std::swap(part.rows, part.cols);
  return part;
}

}  // namespace gridgemm::detail
