#pragma once

#include "plan/planner.hpp"

namespace gridgemm::detail {

/// The best tiles, blocks, panel and lookahead for the grid and the residences of `lean`, which is a
/// leanest_plan that fits. `workers` counts the idle ones too.
/// The result has `arithmetic`, and leaves room for retune() to give it that of `lean`.
Candidate tune(const Plan& lean, const Arithmetic& arithmetic, bool from_files, int workers,
               const Choices& choices, const Machine& machine);

/// The best blocks, panel and lookahead for a plan whose layouts and chunk are fixed, if any fit.
std::optional<Candidate> retune(Plan plan, const Choices& choices, const Machine& machine);

}  // namespace gridgemm::detail
