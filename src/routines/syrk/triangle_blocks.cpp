#include "routines/syrk/triangle_blocks.hpp"

#include <numeric>
#include <utility>

#include "routines/gemm/planner/search.hpp"

namespace gridgemm::detail {
namespace {

/// About this many lines, so that a strip is spread evenly over the owners, or else fills the GEMM's tiles.
Index even_strip(Index lines, const Axis& across, const Axis& along) {
  for (const Axis& axis : {across, along}) {
    const Index cycle = axis.tile * axis.procs;
    const Index cycles = (lines + cycle / 4) / cycle;
    if (axis.procs > 1 && cycles > 0) return cycles * cycle;
  }
  return round_up(lines, lines >= 1024 ? 256 : lines >= 256 ? 32 : 4);
}

}  // namespace

// Strips of rows fetch A once, and B once for each strip. Strips of columns do the reverse.
TriangleBlocks::TriangleBlocks(const Plan& plan, const Machine& machine)
    : TriangleBlocks(plan, machine, 1, true) {
  // Each strip splits X into residues again, which costs a CPU far more than the model says.
  const Index narrowest = plan.arithmetic.method == Method::residues ? 512 : 1;
  for (const Index strips : {2, 3, 4, 6, 8, most_strips}) {
    if (side_ / strips < narrowest) break;
    for (const bool of_rows : {true, false}) {
      const TriangleBlocks finer(plan, machine, strips, of_rows);
      if (finer.seconds_ < seconds_) *this = finer;
    }
  }
}

TriangleBlocks::TriangleBlocks(const Plan& plan, const Machine& machine, Index strips, bool of_rows)
    : side_(plan.shape.m),
      of_rows_(of_rows),
      strip_lines_(of_rows ? even_strip(ceil_div(side_, strips), plan.a.layout.rows, plan.b.layout.cols)
                           : even_strip(ceil_div(side_, strips), plan.b.layout.cols, plan.a.layout.rows)),
      seconds_(predict(plan, machine).selection) {
  Plan part = plan;
  part.stair = stair_of(machine);
  for (const Share& window : windows(Runs::range(0, side_))) {
    part.window = window;
    const Cost cost = predict(part, machine);
    seconds_ += cost.total - cost.selection;
  }
  // The mirror reads one half of C, and writes the other.
  const auto bytes = double(plan.c.layout.largest_share() * size_of(plan.type));
  seconds_ += bytes / machine.memory_bandwidth + streaming_seconds(plan.c.residence, bytes, plan, machine);
}

// The narrow strip is the longest one. Strips of rows still start at multiples of 4, to keep the GEMMs
// aligned.
std::vector<Share> TriangleBlocks::windows(const Runs& rows) const {
  std::vector<Share> result;
  const Index first = of_rows_ ? round_up((side_ - 1) % strip_lines_ + 1, 4) : strip_lines_;
  for (Index from = 0, to = first; from < side_; from = std::exchange(to, to + strip_lines_)) {
    const Share window{rows.within(of_rows_ ? from : 0, to),
                       Runs::range(0, side_).within(std::max(from, rows.start), of_rows_ ? side_ : to)};
    if (window.elements() > 0) result.push_back(window);
  }
  return result;
}

void score_as_gram(Candidate& candidate, const Machine& machine) {
  const double surcharges = candidate.score - candidate.cost.total;
  double seconds = TriangleBlocks(candidate.plan, machine).seconds();
  // Strassen's identities suit all of C, but rule out stairs.
  if (Plan plain = candidate.plan; std::exchange(plain.strassen, false) && fits(footprint(plain), machine)) {
    if (const double in_stairs = TriangleBlocks(plain, machine).seconds(); in_stairs < seconds) {
      candidate = {plain, predict(plain, machine)};
      seconds = in_stairs;
    }
  }
  candidate.score = seconds + surcharges;
}

std::optional<Plan> out_of_core_plan(const Plan& plan, const Choices& choices, const Machine& machine) {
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
    const double seconds = double(stretches) * TriangleBlocks(found->plan, machine).seconds();
    if (best && seconds >= least) break;
    best = found->plan;
    least = seconds;
  }
  return best;
}

}  // namespace gridgemm::detail
