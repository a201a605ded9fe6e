#pragma once

#include "driver/requests.hpp"

namespace gridgemm::detail {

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
  Layout whole_layout;  ///< as the caller gave it, for the whole matrix
};

/// Opens the public classes to their implementation, and to the program. An object that has been moved from
/// is bad input.
struct Inside {
  static Context& of(const gridgemm::Context& context) { return held(context.context_, "Context"); }
  static Context& context_of(const gridgemm::Matrix& matrix) {
    return held(matrix.context_.context_, "Matrix");
  }
  static const IdentifiedMatrix& of(const gridgemm::Matrix& matrix) {
    return static_cast<const IdentifiedMatrix&>(held(matrix.matrix_, "Matrix"));
  }
  static Pending& of(const Request& request) { return held(request.pending_, "Request"); }
  static bool moved_from(const gridgemm::Matrix& matrix) { return !matrix.matrix_; }

  /// A new matrix, which all ranks make together.
  static gridgemm::Matrix matrix(const gridgemm::Context& context, Matrix matrix, const Layout& layout) {
    return {context, std::move(matrix), layout};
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
