#pragma once

#include "routines/gemm/plan.hpp"
#include "runtime/product.hpp"
#include "runtime/team.hpp"

namespace gridgemm::detail {

/// Allocates and connects what the plan needs, so that execute() does neither. Collective.
void prepare(Team& team, const Plan& plan, bool with_scratch = true);

/// Runs a prepared plan's schedule on this rank's workers, and waits for them. Returns the most bytes that
/// one of them received. Collective; an error is this rank's alone.
Index execute(Team& team, const Plan& plan, const Product& product);

/// The same, but it leaves the waiting to Team::finish. The matrices must live until then.
Index start(Team& team, const Plan& plan, const Product& product, const Progress& progress = {});

}  // namespace gridgemm::detail
