#pragma once

#include "driver/context.hpp"
#include "driver/multiplier.hpp"

// What whole jobs have in common.

namespace gridgemm::detail {

/// Gives a job the context to itself: frees what earlier jobs kept, and starts counting the peak.
void begin_job(Team& team);

/// Begins a job, and plans it.
/// Something else has `taken` of the caps: `device` of each worker's, and `host` of each rank's.
Multiplier plan_job(Context& context, const Problem& problem, const Choices& choices,
                    const Footprint& taken = {});

/// The fields that are known before the work.
Outcome describe_plan(const Plan& plan, const Choices& choices, const Machine& machine);

/// The same for a Gram product. `stretch` is its out_of_core_plan, if it runs by one.
Outcome describe_gram(const Plan& plan, const std::optional<Plan>& stretch, const Choices& choices,
                      const Machine& machine);

/// What ran, with the peaks and the most bytes received. Collective.
Outcome measure(Team& team, const Multiplier& multiplier);
void measure_peaks(Team& team, Outcome& outcome);

/// Adds a part to the outcome of the parts before it. `weight` is its share of all their entries of C, its
/// own included.
void merge_outcomes(Outcome& total, const Outcome& part, double weight);

/// Throws Status::check_failed, on all ranks, unless the verdict is good.
void require_ok(const Verdict& verdict, std::string_view consequence = "");

/// Where the time of `work` went on the workers. Collective.
Outcome::Split split_of(Team& team, const std::function<void()>& work);

/// How long the slowest rank took over `work`, from a common start. Collective.
double time_together(const Communicator& comm, const std::function<void()>& work);

}  // namespace gridgemm::detail
