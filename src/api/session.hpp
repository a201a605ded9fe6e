#pragma once

#include <deque>
#include <exception>

#include "core/error.hpp"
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

/// What stands behind a public context: the workers, and the products that are under way on them. Those are
/// one that has the whole team, or several in the stream pool.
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
      give_up(error);
      throw;
    } catch (const std::exception& error) {
      give_up(error);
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

  /// Completes all products, even if one fails its check, and waits for the caller's own work on the devices.
  void wait_until_idle();

  /// Also frees what is kept between products.
  void release();

  /// With undefined values. It completes a product that has the team. Collective.
  Matrix allocate(const Operand& operand, Type type);

  /// detail::with_room, which makes room by release().
  void with_room(const std::function<void()>& work);

  /// For a matrix that has been made. Making one is collective, so all ranks give it the same number.
  Index next_matrix_number() { return ++matrices_; }

 private:
  void require_usable() const;
  void give_up(const std::exception& cause);
  void complete_where(const std::function<bool(const Pending&)>& in_the_way);
  Completion start_on_pool(const Product& product, bool gram, bool check, const std::vector<void*>& streams);

  Context context_;
  MemoryProducts products_{context_};
  StreamPool pool_{context_};
  std::deque<std::shared_ptr<Pending>> pending_;  ///< the oldest first
  std::optional<std::string> broken_;
  Index matrices_ = 0;
};

/// Which elements a public matrix stands for, in terms that ranks can compare.
struct Identity {
  Index number = 0;  ///< of the whole matrix: a context counts them from 1, as they are made
  Index row = 0;     ///< where the view starts in that matrix
  Index col = 0;
  bool transposed = false;
};

/// What every public matrix points to.
struct IdentifiedMatrix : Matrix {
  Identity identity;
};

/// Opens the public classes to their implementation, and to the program. An object that has been moved from
/// is bad input.
struct Inside {
  static Session& of(const gridgemm::Context& context) { return held(context.session_, "Context"); }
  static Session& session_of(const gridgemm::Matrix& matrix) {
    return held(matrix.context_.session_, "Matrix");
  }
  static const IdentifiedMatrix& of(const gridgemm::Matrix& matrix) {
    return static_cast<const IdentifiedMatrix&>(held(matrix.matrix_, "Matrix"));
  }
  static Pending& of(const Request& request) { return held(request.pending_, "Request"); }
  static bool moved_from(const gridgemm::Matrix& matrix) { return !matrix.matrix_; }

  /// A new matrix, which all ranks make together.
  static gridgemm::Matrix matrix(const gridgemm::Context& context, Matrix matrix) {
    return {context, std::move(matrix)};
  }
  static gridgemm::Matrix view(gridgemm::Matrix parent, IdentifiedMatrix elements) {
    parent.matrix_ = std::make_shared<IdentifiedMatrix>(std::move(elements));
    return parent;
  }
  static Request request(const gridgemm::Context& context, std::shared_ptr<Pending> pending) {
    return {context, std::move(pending)};
  }

 private:
  template <class T>
  static T& held(const std::shared_ptr<T>& pointer, const char* type) {
    if (!pointer) throw bad_input("this {} has been moved from", type);
    return *pointer;
  }
};

}  // namespace gridgemm::detail
