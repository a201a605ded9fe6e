#pragma once

#include "core/type.hpp"
#include "plan/choices.hpp"

namespace gridgemm::detail {

/// These throw bad input, naming the limit or the option.
void validate(const Shape& shape, Type type);
void validate(const Choices& choices, int workers);
void validate_scalars(Scalar alpha, Scalar beta, Type type);
void validate_math(const Choices& choices, const Shape& shape, Type type);

}  // namespace gridgemm::detail
