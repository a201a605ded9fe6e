#pragma once

#include "cli/options/settings.hpp"
#include "driver/context.hpp"

namespace gridgemm::detail {

/// What the program does for a context of its whole job, and a library may not: binds the process's threads,
/// and notes the mistakes in its launch. That of separate copies also goes to standard error, even under
/// --quiet. Collective.
void bind_and_diagnose(Context& context, const Settings& settings);

}  // namespace gridgemm::detail
