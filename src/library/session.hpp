#pragma once

#include <deque>
#include <exception>

#include "api/lanes.hpp"
#include "core/error.hpp"

namespace gridgemm::detail {

/// A product from its start until it has been completed, and then its answer.
struct Pending {
  Product product;
  bool on_lane = false;
  Completion completion;
  Outcome outcome;
  std::exception_ptr error;
};

/// What stands behind a public context: the workers, and the products that are under way on them. Those are
/// one that has the whole team, or several on lanes.
class Session {
 public:
  Session(MPI_Comm comm, const Options& options);

  Context& context() { return context_; }
  MemoryProducts& products() { return products_; }

  /// Runs one of the library's calls. Once an error has left the ranks out of step, it refuses.
  template <class Work>
  auto call(Work&& work) {
    require_usable();
    try {
      return work();
    } catch (const Error& error) {
      if (error.on_all_ranks()) throw;
      const bool harmless = context_.comm().size() == 1 && error.status() == Status::bad_input;
      if (harmless) throw Error(error.status(), error.what(), true);
      broken_ = error.what();
      throw;
    } catch (const std::exception& error) {
      broken_ = error.what();
      throw failure("{}", error.what());
    }
  }

  /// Makes all ranks throw if `validate` throws on any, or if the arguments that `describe` gives as text
  /// differ between them. Collective.
  template <class Describe, class Validate>
  void agree(const Describe& describe, const Validate& validate) const {
    const Communicator& comm = context_.comm();
    if (comm.size() == 1) return validate();
    comm.require_same("the call", describe());
    comm.agree(validate);
  }

  /// The product has valid operands, and a C that is not empty. No streams means all earlier work.
  std::shared_ptr<Pending> start(Product given, const Choices& choices, bool check,
                                 const std::vector<void*>& streams);

  /// Of a product that is under way. It keeps the error that it throws.
  void complete(Pending& pending);

  /// Completes all products, and waits for the caller's own work on the devices.
  void settle();

  /// Also frees what is kept between products.
  void release();

  /// With undefined values. It completes a product that has the team. Collective.
  Matrix allocate(const Operand& operand, Type type);

  /// detail::with_room, which makes room by release().
  void with_room(const std::function<void()>& work);

 private:
  void require_usable() const;
  void complete_where(const std::function<bool(const Pending&)>& in_the_way);
  Completion start_on_lane(const Product& product, bool gram, bool check, const std::vector<void*>& streams);

  Context context_;
  MemoryProducts products_{context_};
  Lanes lanes_{context_};
  std::deque<std::shared_ptr<Pending>> pending_;  ///< the oldest first
  std::optional<std::string> broken_;
};

/// Opens the public classes to their implementation, and to the program.
struct Inside {
  static Session& of(const gridgemm::Context& context) { return *context.session_; }
  static Session& session_of(const gridgemm::Matrix& matrix) { return of(matrix.context_); }
  static const Matrix& of(const gridgemm::Matrix& matrix) { return *matrix.matrix_; }
  static gridgemm::Matrix matrix(const gridgemm::Context& context, Matrix matrix) {
    return {context, std::move(matrix)};
  }
  static Request request(const gridgemm::Context& context, std::shared_ptr<Pending> pending) {
    return {context, std::move(pending)};
  }
};

}  // namespace gridgemm::detail
