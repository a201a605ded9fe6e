#include "routines/gemm/planner/capacity.hpp"

#include <cmath>

namespace gridgemm::detail {

std::optional<int> fewest_nodes(Problem problem, Residence residence, const Machine& machine) {
  problem.from_files = false;
  problem.a.residence = problem.b.residence = problem.c.residence = residence;
  const auto [m, n, k] = problem.shape;
  const auto bytes = double((m * k + (problem.gram ? 0 : k * n) + m * n) * size_of(problem.type));
  const int workers = machine.workers_per_node;
  const Index each = residence == Residence::device ? machine.memory : machine.host_memory;
  const double start = std::max(std::ceil(bytes / double(std::max<Index>(each, 1)) / workers), 1.0);

  // Shares are uneven, so one node more need not fit what one less does, and we cannot bisect. After a dozen
  // tries it is the scratch that does not fit, and longer strides find that out sooner.
  const int most = (1 << 20) / workers;
  int nodes = int(std::min<double>(start, most + 1));
  for (int tries = 0, stride = 1 + nodes / 1000; nodes <= most; nodes += stride) {
    if (can_plan(problem, nodes * workers, {}, machine)) return nodes;
    if (++tries > 12) stride *= 2;
  }
  return std::nullopt;
}

}  // namespace gridgemm::detail
