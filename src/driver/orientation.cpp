#include "driver/orientation.hpp"

#include <algorithm>

#include "backend/cpu/loops.hpp"
#include "core/error.hpp"
#include "runtime/chunks.hpp"

namespace gridgemm::detail {
namespace {

/// The transpose of a row-major store, row-major too. Each rank turns what it moves, in small pieces.
class Turned final : public Store {
 public:
  explicit Turned(std::shared_ptr<Store> store) : store_(std::move(store)) {}

  [[nodiscard]] Header header() const override {
    const Header inner = store_->header();
    return {inner.cols, inner.rows, inner.type, Order::row_major, size_of(inner.type)};
  }

  void read(const Runs& rows, const Runs& cols, std::byte* dense, Access /*unused*/) override {
    for_each_piece(rows, cols, dense, [&](const Share& part, const View& theirs, const View& ours) {
      store_->read(part.cols, part.rows, ours.data, Access::independent);
      loops::copy(ours.transposed(), theirs.transposed(), {});
    });
  }

  void write(const Runs& rows, const Runs& cols, const std::byte* dense, Access /*unused*/) override {
    for_each_piece(rows, cols, const_cast<std::byte*>(dense),
                   [&](const Share& part, const View& theirs, const View& ours) {
                     loops::copy(theirs, ours, {});
                     store_->write(part.cols, part.rows, ours.data, Access::independent);
                   });
  }

  void flush() override { store_->flush(); }

  [[nodiscard]] Store* inner() const { return store_.get(); }

 private:
  /// Calls visit(part, where it is in `dense`, a column-major array for it).
  void for_each_piece(const Runs& rows, const Runs& cols, std::byte* dense,
                      const std::function<void(const Share&, const View&, const View&)>& visit) const {
    constexpr Index elements = 16384;
    const Header inner = store_->header();
    std::vector<std::byte> buffer(std::min(elements, rows.count * cols.count) * inner.room);
    const View all = View::dense(dense, inner.type, rows.count, cols.count, Order::row_major);
    const Chunks chunks({rows, cols}, Order::column_major, elements);
    for (Index i = 0; i < chunks.size(); ++i) {
      const Share at = chunks[i];
      visit(Share{rows, cols}.at(at), all.select(at.rows, at.cols),
            View::dense(buffer.data(), inner.type, at.rows.count, at.cols.count, Order::column_major));
    }
  }

  std::shared_ptr<Store> store_;
};

}  // namespace

std::optional<Order> given_order(bool column_major, bool row_major) {
  if (column_major && row_major) {
    throw bad_input(
        "--column-major cannot go with --row-major; give one, and mark inputs of the other order with the "
        "attribute gridgemm_order");
  }
  if (column_major) return Order::column_major;
  return row_major ? std::optional(Order::row_major) : std::nullopt;
}

bool overrides(std::optional<Order> given, Order read_as, const Extents& shape) {
  return given && *given != read_as && shape.size() > 1;
}

Extents turned(Extents extents, Order order) {
  if (order == Order::column_major && extents.size() >= 2) std::swap(extents.back(), extents.end()[-2]);
  return extents;
}

Extents shown(const InputMatrix& file) {
  Extents extents = file.extents();
  if (file.origin().order == Order::column_major) std::ranges::reverse(extents);
  return extents;
}

InputMatrix* input_behind(const Matrix& matrix) {
  const auto* wrapper = dynamic_cast<const Turned*>(matrix.store().get());
  return dynamic_cast<InputMatrix*>(wrapper != nullptr ? wrapper->inner() : matrix.store().get());
}

Extents padded_for(const Convention& convention, Extents meant, bool row) {
  while (convention.matlab && meant.size() < 2) meant.insert(row ? meant.begin() : meant.end(), 1);
  return meant;
}

Orientation::Orientation(const Extents& meant, Order order, const Paging& pages, bool abreast)
    : pages_(pages), folding_{turned(meant, order)} {
  // A single row or column lies alike in both orders.
  const bool alike =
      order == Order::row_major || meant.size() < 2 || std::min(meant.back(), meant.end()[-2]) <= 1;
  across_ = !alike && std::min(pages.rows, pages.cols) == 1;
  transposes_ = alike ? abreast : !across_ || pages.cols == 1;
  folding_.rows = pages.count() * (transposes_ ? pages.cols : pages.rows);
  folding_.cols = transposes_ ? pages.rows : pages.cols;
  if (across_) std::swap(folding_.rows, folding_.cols);
}

Orientation Orientation::of_output(Extents meant, const Convention& convention) {
  meant = padded_for(convention, meant, false);
  const Folding all = Folding::of(meant);
  const Paging pages =
      meant.size() == 3 ? Paging{meant[0], meant[1], meant[2]} : Paging{{}, all.rows, all.cols};
  return {meant, convention.order, pages};
}

Stack Orientation::stack(std::shared_ptr<Store> store, Type type) const {
  Distribution layout = undivided(folding_.rows, folding_.cols);
  if (across_) std::swap(layout.rows, layout.cols);
  if (across_ && store) store = std::make_shared<Turned>(std::move(store));
  const Matrix matrix =
      Matrix::wrap({layout, Residence::file, Order::row_major}, type, 0, {}).through(std::move(store));
  return {transposes_ ? matrix.transposed() : matrix, pages_.count(), pages_.rows, pages_.cols};
}

}  // namespace gridgemm::detail
