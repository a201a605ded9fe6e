#include "plan/triangle.hpp"

#include <numeric>
#include <utility>

#include "plan/search.hpp"

namespace gridgemm::detail {
namespace {

/// A stair of about this height that is spread evenly over the owners, or else fills the GEMM's tiles.
Index even_height(Index height, const Axis& rows) {
  const Index cycle = rows.tile * rows.procs;
  if (rows.procs > 1 && cycle <= height) return round_up(height, cycle);
  return round_up(height, height >= 1024 ? 256 : height >= 256 ? 32 : 4);
}

}  // namespace

Staircase::Staircase(const Plan& plan, const Machine& machine) : Staircase(plan, machine, 1) {
  // Twelve stairs cover 0.54 of C. More would gain less than their smaller GEMMs lose.
  for (const Index stairs : {2, 3, 4, 6, 8, 12}) {
    const Staircase finer(plan, machine, stairs);
    if (finer.seconds_ < seconds_) *this = finer;
  }
}

// The short stair is the top one, which is the widest. Edges are multiples of 4, to keep the GEMMs aligned.
Staircase::Staircase(const Plan& plan, const Machine& machine, Index stairs)
    : side_(plan.shape.m),
      height_(even_height(ceil_div(side_, stairs), plan.a.layout.rows)),
      first_(round_up((side_ - 1) % height_ + 1, 4)),
      seconds_(predict(plan, machine).guard) {
  Plan part = plan;
  for (const Share& window : windows(Runs::range(0, side_))) {
    part.window = window;
    const Cost cost = predict(part, machine);
    seconds_ += cost.total - cost.guard;
  }
  // The mirror reads one half of C, and writes the other.
  const auto bytes = double(plan.c.layout.largest_share() * size_of(plan.type));
  seconds_ += bytes / machine.memory_bandwidth + streaming_seconds(plan.c.residence, bytes, plan, machine);
}

std::vector<Share> Staircase::windows(const Runs& rows) const {
  std::vector<Share> result;
  for (Index top = 0, end = first_; top < side_; top = std::exchange(end, end + height_)) {
    const Runs band = rows.within(top, end);
    if (band.count > 0) result.push_back({band, Runs::range(band.start, side_ - band.start)});
  }
  return result;
}

double Staircase::fraction_above(Index row) const {
  const double below = double(side_ - row) / double(side_);
  return 1 - below * below;
}

void score_as_gram(Candidate& candidate, const Machine& machine) {
  candidate.score += Staircase(candidate.plan, machine).seconds() - candidate.cost.total;
}

std::optional<Plan> stretch_plan(const Plan& plan, const Choices& choices, const Machine& machine) {
  if (plan.a.residence != Residence::file) return std::nullopt;
  const auto [rows, cols, layers] = plan.grid_shape();
  Plan part = plan;
  part.a.residence = part.b.residence = Residence::device;
  std::optional<Plan> best;
  double least = 0;
  for (Index stretches = 1; stretches <= plan.shape.k; stretches += ceil_div(stretches, 2)) {
    if (stretches > 1 && plan.c.residence != Residence::device) break;
    part.shape.k = ceil_div(plan.shape.k, stretches);
    const Index k_tile = ceil_div(part.shape.k, Index{layers} * std::lcm(rows, cols));
    part.distribute(plan.grid, {plan.tile().m, plan.tile().n, choices.tile.value_or(k_tile)});
    const auto found = retune(part, choices, machine);
    if (!found) continue;
    // The longest that fits may leave too little for panels.
    const double seconds = double(stretches) * Staircase(found->plan, machine).seconds();
    if (best && seconds >= least) break;
    best = found->plan;
    least = seconds;
  }
  return best;
}

}  // namespace gridgemm::detail
