#pragma once

#include <list>

#include "driver/context.hpp"
#include "driver/multiplier.hpp"

// Products of matrices that a caller holds, in any layouts.

namespace gridgemm::detail {

/// Waits for a product that has been started, checks it, and puts it in place. Collective.
using Completion = std::function<Outcome()>;

/// Moves operands where it must, multiplies and checks. It keeps the plans of the last few products.
class MemoryProducts {
 public:
  /// `context` must outlive this.
  explicit MemoryProducts(Context& context) : context_(context) {}

  /// Issues as much of the product as it can without waiting; an empty `old_c` stands for c. The team is busy
  /// until the result has been called. Collective. Bad input that is thrown on all ranks, such as too little
  /// memory, leaves c as it was. `gram` says that as_gram gave the product.
  Completion start(const Product& given, const Choices& choices, bool check, bool gram = false);

  /// to = from. Collective.
  void copy(const Matrix& from, const Matrix& to);

  /// The same, for part of a product. Under `check`, a copy between workers is held to the original's
  /// fingerprint, and Status::check_failed is thrown if it differs.
  void move(const Matrix& from, const Matrix& to, bool check);

  /// Staging for work that has no plan. Collective.
  void reserve_staging();

 private:
  struct Key {
    Problem problem;
    Choices choices;
    bool check;
    Index memory;
    Index host_memory;
    bool operator==(const Key& other) const;
  };

  struct Entry {
    Key key;
    Multiplier multiplier;
  };

  Key key_for(const Problem& problem, const Choices& choices, bool check);
  Entry* find(const Key& key);
  Entry& entry_for(const Key& key);
  Entry& entry_within_free_memory(const Problem& problem, const Choices& choices, bool check, bool keeps_c);
  Matrix place(const Matrix& source, const Operand& operand, bool with_values);
  Matrix place_gram_operand(const Matrix& source, const Entry& entry);
  Matrix reachable(const Matrix& matrix, bool with_values);

  Context& context_;
  std::list<Entry> recent_;
};

/// A temporary in the layout of `matrix`. No plan counts it, so it goes wherever there is room. Collective.
Matrix allocate_like(Team& team, const Matrix& matrix, Residence preferred = Residence::device);

/// What the caller's matrices leave of a worker's cap. It is rounded down to four bits, so that a plan is
/// still found again after small ones have come and gone. Collective.
Index spare_memory(Context& context);

/// Runs collective work that changes nothing if it runs out of memory; and then once more, after `release`
/// and under caps that have been derived again.
void with_room(Context& context, const std::function<void()>& release, const std::function<void()>& work);

/// Throws Status::check_failed, on all ranks, unless the verdict is good.
void require_ok(const Verdict& verdict, std::string_view consequence = "");

}  // namespace gridgemm::detail
