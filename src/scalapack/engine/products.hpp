#pragma once

#include "driver/context.hpp"
#include "scalapack/arguments.hpp"
#include "scalapack/settings.hpp"

namespace gridgemm::detail::scalapack {

/// Collective. The call has no error, and m and n are not 0.
Outcome multiply(Context& context, const Call& call, const ProcessGrid& grid, const Settings& settings);

}  // namespace gridgemm::detail::scalapack
