#include "bench/call_time.hpp"

#include "core/clock.hpp"
#include "driver/job.hpp"

namespace gridgemm::detail {

CallTime time_calls(Team& team, double duration, const std::function<void()>& issue) {
  team.run(issue);
  for (Index calls = 1;;) {
    double mine = 0;
    const double total = time_together(team.comm(), [&] {
      const Stopwatch watch;
      team.run([&] {
        for (Index call = 0; call < calls; ++call) issue();
      });
      mine = watch.seconds();
    });
    if (total >= duration) return {total / double(calls), mine / double(calls)};
    calls = Index(double(calls) * std::min(1.2 * duration / total, 16.0)) + 1;
  }
}

}  // namespace gridgemm::detail
