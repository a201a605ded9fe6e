#pragma once

#include <optional>
#include <vector>

#include "cli/options/machine_file.hpp"
#include "cli/options/settings.hpp"

namespace gridgemm::detail {

inline double sum(const Outcome::Seconds& seconds) {
  return seconds.read + seconds.multiply + seconds.verify + seconds.write;
}

/// What `gridgemm plan` predicts of a multiply on one number of workers.
struct Forecast {
  Description description;  ///< of the job, but with no list of workers
  int workers = 1;
  std::string error;           ///< why it cannot run there; all that follows is then empty
  std::vector<Outcome> plans;  ///< the chosen one, and then the runners-up
  double peak = 0;             ///< operations per second, with every worker at a large GEMM's rate
  Index lower_bound = 0;       ///< on bytes_received
  Index node_host_memory = 0;  ///< that the chosen plan takes
  std::optional<int> fewest_nodes_on_devices;
  std::optional<int> fewest_nodes_on_hosts;
  std::vector<DefaultFigure> defaults;  ///< those that decide the answer
  std::string sbatch;                   ///< the shell command that submits the job

  [[nodiscard]] double efficiency(const Outcome& plan) const {
    return plan.predicted_seconds > 0 ? plan.operations / peak / plan.predicted_seconds : 0;
  }
  [[nodiscard]] double seconds() const { return sum(plans.front().seconds); }
  [[nodiscard]] double node_hours() const { return description.nodes * seconds() / 3600; }
};

/// One for each count that was asked for. Needs no device. Throws bad input if multiply would on every count.
std::vector<Forecast> make_forecasts(const Settings& settings, const MachineFile& file);

/// The first that has a plan.
const Forecast& first_feasible(const std::vector<Forecast>& forecasts);

}  // namespace gridgemm::detail
