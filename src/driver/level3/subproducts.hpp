#pragma once

#include "check/tolerance.hpp"
#include "driver/level3/level3.hpp"
#include "runtime/product.hpp"

// A routine works on whole temporaries, checks them against the caller's operands, and then commits them.
// Where those would not fit, it halves the matrix, and the rectangles between the halves are ordinary
// products.

namespace gridgemm::detail {

/// The steps that one call is made of, and their outcome. All are collective.
class Subproducts {
 public:
  Subproducts(Context& its_context, const Choices& its_choices, bool checks, Type type);

  /// Whether that many temporaries in the layout of `like` leave the products half of the memory. Halves
  /// would change the bits of reproducible math, and gain nothing on a small matrix, so those always do.
  [[nodiscard]] bool has_room(int count, const Distribution& like) const;

  /// What the panels of a schedule may take.
  [[nodiscard]] Index panel_bytes() const { return room_ / 2; }

  /// On the devices, or else in host memory, with undefined values.
  Matrix temporary(const Distribution& layout, Order order);
  Matrix temporary_like(const Matrix& matrix) { return temporary(matrix.layout(), matrix.order()); }

  /// The team, with staging and at least that much scratch.
  Team& team(Index scratch_bytes = 0);

  /// Into a temporary. It returns what a check of the result must allow.
  Slack multiply(const Product& product, bool checked, bool gram = false);

  /// Into the caller's matrix, and checked.
  void update(const Product& product);

  /// Counts work that was no product of the driver's.
  void count(const Outcome& part, double operations);

  /// Throws unless the verdict is good.
  void require(const Verdict& verdict);

  /// Into the caller's matrix.
  void commit(const Matrix& from, const Matrix& to);

  /// Once the caller's matrix has changed, an error is no longer bad input.
  [[nodiscard]] Error as_it_stands(const Error& error) const;

  /// Ends the call.
  Outcome outcome(const Shape& shape);

  Context& context;
  const Choices choices;
  const bool check;

 private:
  Slack multiply_in_pieces(const Product& product, bool checked, bool gram, bool callers);
  Slack multiply_whole(const Product& product, bool checked, bool gram);

  Type type_;
  Index room_;                     ///< bytes on a worker
  std::optional<Matrix> to_keep_;  ///< the first temporary that is too small to be in the way
  Outcome outcome_;
  Verdict verdict_;
  double operations_ = 0;
  bool written_ = false;
};

/// The slack of two products, whose terms are in one sum or in different entries.
Slack combined(const Slack& x, const Slack& y, bool in_one_sum);

/// About halves of two or more lines, cut so that the second can be used where it lies.
std::array<Runs, 2> halves_of(const Axis& axis);

// The routines, from the left, and with a result that is not empty.

void run_rank_update(Subproducts& parts, const StructuredProduct& call);
void run_symm(Subproducts& parts, const StructuredProduct& call);
void run_trmm_or_trsm(Subproducts& parts, const StructuredProduct& call);

}  // namespace gridgemm::detail
