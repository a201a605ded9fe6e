#pragma once

#include <optional>
#include <vector>

#include "cli/options/machine_file.hpp"
#include "cli/options/settings.hpp"

namespace gridgemm::detail {

/// What `gridgemm plan` predicts of a multiply.
struct Forecast {
  Description description;  ///< of the job, but with no list of workers
  int workers = 1;
  std::vector<Outcome> plans;  ///< the chosen one, and then the runners-up
  double ideal_seconds = 0;    ///< with every worker at a large GEMM's rate
  Index lower_bound = 0;       ///< on bytes_received
  Index node_host_memory = 0;  ///< that the chosen plan takes
  std::optional<int> fewest_nodes_on_devices;
  std::optional<int> fewest_nodes_on_hosts;

  [[nodiscard]] double efficiency(const Outcome& plan) const {
    return ideal_seconds / plan.predicted_seconds;
  }
};

/// Needs neither MPI nor a device. Throws bad input where multiply would.
Forecast make_forecast(const Settings& settings, const MachineFile& file);

}  // namespace gridgemm::detail
