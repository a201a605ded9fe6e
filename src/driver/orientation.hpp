#pragma once

#include "io/input.hpp"
#include "io/output.hpp"
#include "routines/batched/batch.hpp"

// From a dataset's values, as h5py shows them, to the pages that its user means. A column-major producer
// stores each matrix as its transpose. Nothing here is collective.

namespace gridgemm::detail {

/// What a dataset holds. It has no `batch` axis if it is one matrix or vector.
struct Paging {
  std::optional<Index> batch;
  Index rows = 0;
  Index cols = 0;

  [[nodiscard]] Index count() const { return batch.value_or(1); }
};

/// The order that the user's two options give to inputs with no marker. Both at once are bad input.
std::optional<Order> given_order(bool column_major, bool row_major);

/// Whether an array of that shape is read in another order than the user has given, as a marker makes it.
bool overrides(std::optional<Order> given, Order read_as, const Extents& shape);

/// The stored extents from the meant ones, which have any pages first; and the reverse.
Extents turned(Extents extents, Order order);
inline Extents meant(const InputMatrix& file) { return turned(file.extents(), file.origin().order); }

/// As the file's producer shows them: in column-major order, pages come last.
Extents shown(const InputMatrix& file);

/// How a dataset of the `meant` extents is folded into a store, and that seen as pages.
class Orientation {
 public:
  /// Pages of one column stand `abreast`, or side by side, if that is asked for and free.
  Orientation(const Extents& meant, Order order, const Paging& pages, bool abreast = false);

  /// An output with these extents, each matrix a page, under a convention that may need more of them.
  static Orientation of_output(Extents meant, const Convention& convention);

  [[nodiscard]] const Folding& folding() const { return folding_; }

  /// The store has that folding. Without one, this stands in for a result that is yet to be created.
  [[nodiscard]] Stack stack(std::shared_ptr<Store> store, Type type) const;

 private:
  Paging pages_;
  Folding folding_;
  bool transposes_ = false;
  bool across_ = false;  ///< the pages are vectors, and each lies across the store's lines
};

/// The input that a matrix is read from; null if there is none.
InputMatrix* input_behind(const Matrix& matrix);

/// With the axes that MATLAB needs. A vector becomes a `row`, or else a column.
Extents padded_for(const Convention& convention, Extents meant, bool row);

}  // namespace gridgemm::detail
