#pragma once

#include "model/machine.hpp"
#include "routines/gemm/plan.hpp"

namespace gridgemm::detail {

/// Predicted seconds for the busiest worker.
struct Cost {
  double total = 0;
  double compute = 0;        ///< in local products and packing
  double communication = 0;  ///< in collectives, hidden or not
  double step = 0;           ///< in one local product
  double selection = 0;      ///< in the passes over A and B that come before a product of residues
  double streaming = 0;      ///< moving operands from and to the host or files, hidden or not
};

Cost predict(const Plan& plan, const Geometry& geometry, const Machine& machine);
inline Cost predict(const Plan& plan, const Machine& machine) {
  return predict(plan, Geometry(plan), machine);
}

/// Whether, in each step that takes from all owners, every worker has some k of both A and B but not all. On
/// other grids the busiest worker gains nothing from Start::own_tiles.
bool all_have_own_tiles(const Plan& plan);

/// The link that a collective on one of these lines gets while the other lines are busy too.
Link link_along(const Fiber& fiber, const Machine& machine);

/// Seconds for a rank's threads to read that many bytes for each of its workers, were storage no limit.
double reader_seconds(double bytes, const Plan& plan, const Machine& machine);

/// Seconds for a worker to move bytes between its memory and where an operand resides.
double streaming_seconds(Residence residence, double bytes, const Plan& plan, const Machine& machine);

/// Exactly what a worker receives from others. A reduction counts as each member sending its part to the
/// root.
Index bytes_received(const Plan& plan, int worker);
Index most_bytes_received(const Plan& plan);

}  // namespace gridgemm::detail
