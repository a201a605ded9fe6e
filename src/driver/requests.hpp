#pragma once

#include <deque>
#include <exception>

#include "driver/stream_pool.hpp"

namespace gridgemm::detail {

/// A product from its start until it has been completed, and then its answer.
struct Pending {
  Product product;
  bool on_pool = false;
  Completion completion;
  Outcome outcome;
  std::exception_ptr error;
};

/// The products of a caller's matrices that are under way: one that has the whole team, or several in the
/// stream pool. All calls are collective.
class Requests {
 public:
  /// `context` must outlive this.
  explicit Requests(Context& context) : context_(context), pool_(context) {}

  /// The product has valid operands, and a C that is not empty. No streams means all earlier work.
  std::shared_ptr<Pending> start(Product given, const Choices& choices, bool check,
                                 const std::vector<void*>& streams);

  /// Starts it after all earlier work, and completes it.
  Outcome run(const Product& given, const Choices& choices, bool check);

  /// Of a product that is under way. It keeps the error that it throws.
  void complete(Pending& pending);

  /// Completes all products, even if one fails its check, and waits for the caller's own work on the devices.
  void wait_until_idle();

  /// Also frees the memory of the stream pool.
  void release();

  /// Completes a product that has the team.
  void free_the_team();

  /// No later call can complete the products in the stream pool, and the caller may now free their arrays.
  void give_up();

 private:
  void complete_where(const std::function<bool(const Pending&)>& in_the_way);
  Completion start_on_pool(const Product& product, bool gram, bool check, const std::vector<void*>& streams);

  Context& context_;
  StreamPool pool_;
  std::deque<std::shared_ptr<Pending>> pending_;  ///< the oldest first
};

}  // namespace gridgemm::detail
