#pragma once

#include "driver/job.hpp"

// The phases of a job, as its observer hears of them.

namespace gridgemm::detail {

/// Reports work that is part `part` of `parts` in a phase.
inline Progress progress_of(const Observer& observer, Phase phase, Index part = 0, Index parts = 1) {
  if (!observer.progress) return {};
  return [=, &observer](double done) { observer.progress(phase, (double(part) + done) / double(parts)); };
}

/// The same for all phases. `observer` must outlive the result.
inline Observer observer_of(const Observer& observer, Index part, Index parts) {
  if (!observer.progress) return {};
  return {.progress = [=, &observer](Phase phase, double done) {
    progress_of(observer, phase, part, parts)(done);
  }};
}

/// Collective.
inline double time_phase(const Communicator& comm, const Observer& observer, Phase phase,
                         const std::function<void()>& work) {
  if (observer.progress) observer.progress(phase, 0);
  return time_together(comm, work);
}

/// Whether the work may go on, and be written.
inline bool passed(const Outcome& outcome) { return !outcome.verdict || outcome.verdict->ok; }

}  // namespace gridgemm::detail
