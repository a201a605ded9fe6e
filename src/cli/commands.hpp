#pragma once

#include "cli/options/settings.hpp"
#include "core/clock.hpp"

namespace gridgemm::detail {

/// Runs the settings' command, and has rank 0 print and report it. Collective. A failed check is thrown on
/// all ranks once its report is written. `process` has run since the program started.
void run_command(const gridgemm::Context& library, const Settings& settings, const Stopwatch& process);

/// It needs neither MPI nor a context.
void run_plan(const Settings& settings);

}  // namespace gridgemm::detail
