#pragma once

#include "core/error.hpp"
#include "driver/hardware/setup.hpp"
#include "runtime/matrix.hpp"

namespace gridgemm::detail {

class PlanCache;
class Requests;
class ThreadPool;

/// Below this, reading free memory first would cost more than it is likely to save.
inline constexpr Index small_allocation = 16 * MiB;

/// What every front works with: the workers of a communicator, their recent plans, and the products that are
/// under way on them. All that is not a getter is collective.
class Context {
 public:
  Context(MPI_Comm comm, const Options& options);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  [[nodiscard]] const Communicator& comm() const { return hardware_.team->comm(); }
  [[nodiscard]] const Description& description() const { return hardware_.description; }
  [[nodiscard]] Description& description() { return hardware_.description; }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Machine& machine() const { return hardware_.machine; }
  [[nodiscard]] Team& team() const { return *hardware_.team; }
  [[nodiscard]] PlanCache& plans() const { return *plans_; }
  [[nodiscard]] Requests& requests() const { return *requests_; }

  /// The threads that copy between ordinary host memory and the pinned rings.
  const std::shared_ptr<ThreadPool>& copiers();

  /// Plans by these rates from now on, in place of typical ones. Their memory and counts are ignored.
  void use_rates(Machine rates);

  /// Moves all of the process's threads near its GPUs, and notes mistakes in how the ranks were placed. Only
  /// for the program, whose threads and ranks are all ours.
  void bind_threads();

  /// Runs one of the library's calls. Once an error has left the ranks out of step, it refuses.
  template <class Work>
  auto call(Work&& work) {
    require_usable();
    try {
      return work();
    } catch (const std::exception& error) {
      throw after_error(as_error(error));
    }
  }

  /// Makes all ranks throw if `validate` throws on any, or if the arguments that `describe` gives as text
  /// differ between them.
  template <class Describe, class Validate>
  void agree(const Describe& describe, const Validate& validate) const {
    const Communicator& comm = this->comm();
    if (comm.size() == 1) return validate();
    comm.require_same("the call", describe());
    comm.agree(validate);
  }

  /// Derives the caps again: what we hold and what is free now, under the user's own. The program that we
  /// live in may have taken or freed memory since.
  void update_caps();

  /// The same, unless the `bytes` that a worker is about to take are a small allocation.
  void update_caps_for(Index bytes);

  /// What the caller's matrices leave of a worker's cap. It is rounded down to four bits, so that a plan is
  /// still found again after small ones have come and gone.
  [[nodiscard]] Index spare_memory() const;

  /// Staging for work that has no plan.
  void reserve_staging();

  /// Completes all requests, and frees what is kept between products.
  void release();

  /// Runs work that changes nothing if it runs out of memory. If it does, it runs once more, after
  /// `make_room`, or else release(), and under caps that have been derived again.
  void with_room(const std::function<void()>& work, const std::function<void()>& make_room = {});

  /// With undefined values. It completes a product that has the team.
  Matrix allocate(const Operand& operand, Type type);

  /// Keeps one temporary until release(), for a call that is repeated: allocating can take 3% of its time.
  void keep(std::optional<Matrix> temporary) { kept_ = std::move(temporary); }
  [[nodiscard]] Index kept_bytes() const {
    return kept_ ? kept_->layout().largest_share() * size_of(kept_->type()) : 0;
  }
  [[nodiscard]] std::optional<Matrix> take_kept() { return std::exchange(kept_, std::nullopt); }

  /// For a matrix that has been made. All ranks give it the same number.
  Index next_matrix_number() { return ++matrices_; }

 private:
  void require_usable() const;
  Error after_error(const Error& error);

  Options options_;
  Hardware hardware_;
  std::unique_ptr<PlanCache> plans_;
  std::unique_ptr<Requests> requests_;
  std::shared_ptr<ThreadPool> copiers_;
  std::optional<Matrix> kept_;
  std::optional<std::string> broken_;
  Index matrices_ = 0;
};

}  // namespace gridgemm::detail
