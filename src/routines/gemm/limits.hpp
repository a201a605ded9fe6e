#pragma once

#include "core/type.hpp"
#include "routines/gemm/choices.hpp"

namespace gridgemm::detail {

/// These throw bad input, naming the limit or the option.
void validate(const Shape& shape, Type type);
void validate(const Choices& choices, int workers);
void validate_scalars(Scalar alpha, Scalar beta, Type type);
void validate_math(const Choices& choices, const Shape& shape, Type type);

/// Whether the choices rule the vendor's GEMM out: they fix the arithmetic, or ask for a tolerance that is
/// below its error bound.
bool needs_residues(const Choices& choices, Type type, Index k);

}  // namespace gridgemm::detail
