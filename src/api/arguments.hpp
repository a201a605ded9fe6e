#pragma once

#include "api/inside.hpp"

// What the library's calls ask of their arguments. A fault is bad input.

namespace gridgemm::detail {

/// These tell ranks that were given different arguments apart.
std::string describe(const Layout& layout);
std::string describe(const gridgemm::Matrix& matrix);
std::string describe(const Choices& choices);
std::string describe(const FileProduct& product);

inline Choices choices_of(const GemmOptions& options) {
  return {.math = options.math, .tolerance = options.tolerance};
}

Distribution distribution_of(const Layout& layout, Index rows, Index cols, Type type, int workers);

/// On the devices, with undefined values. Collective.
gridgemm::Matrix new_matrix(const gridgemm::Context& context, Index rows, Index cols, Type type,
                            const Layout& layout);

/// `name` is what messages call the matrix. It must have the context and the type of `like`.
void require_alike(const char* name, const gridgemm::Matrix& matrix, const gridgemm::Matrix& like);
void require_shape(const char* name, const gridgemm::Matrix& matrix, Index rows, Index cols);

/// Whether `target` can be written while `source` is read.
void require_writable(const char* name, const gridgemm::Matrix& target, const gridgemm::Matrix& source);

/// The checked operands of a product, which the ranks agree on. `call` has its other arguments. Collective.
Product agreed_product(Scalar alpha, const gridgemm::Matrix& a, const gridgemm::Matrix& b, Scalar beta,
                       const gridgemm::Matrix& c, const Choices& choices, const char* call,
                       const std::function<void()>& validate_more);

}  // namespace gridgemm::detail
