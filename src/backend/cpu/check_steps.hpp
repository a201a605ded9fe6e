#pragma once

#include "kernels/check/steps.hpp"

namespace gridgemm::detail::loops {

void check(const kernels::CheckSteps& steps);

}  // namespace gridgemm::detail::loops
