#pragma once

#include "scalapack/arguments.hpp"
#include "scalapack/engine/leaders.hpp"
#include "scalapack/settings.hpp"

namespace gridgemm::detail::scalapack {

/// Collective. The call has no error, and m and n are not 0. Any `leaders` take a GEMM, if they can.
Outcome multiply(Context& context, Leaders* leaders, const Call& call, const ProcessGrid& grid,
                 Settings settings);

}  // namespace gridgemm::detail::scalapack
