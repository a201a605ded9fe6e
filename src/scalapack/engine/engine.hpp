#pragma once

#include "driver/hardware/description.hpp"
#include "scalapack/arguments.hpp"
#include "scalapack/settings.hpp"

namespace gridgemm::detail::scalapack {

/// What came of offering a call to the engine. The ranks of the grid agree on whether it was taken.
struct Answer {
  std::optional<Outcome> outcome;  ///< none if it was declined, and C is as it was
  std::string why_not;
  bool cannot_start = false;              ///< it will decline all calls on this grid
  double seconds_to_start = 0;            ///< on a grid that is new to it
  const Description* hardware = nullptr;  ///< valid while the grid is
};

/// The engine's one symbol, gridgemm_engine.
struct Engine {
  /// Collective. The call has no error, and m and n are not 0. Where it may not decline, it throws,
  /// unless the back end is automatic and has no room or cannot start.
  Answer (*offer)(MPI_Comm grid_ranks, const Call& call, const ProcessGrid& grid, const Settings& settings,
                  bool may_decline);
};

}  // namespace gridgemm::detail::scalapack
