#include "routines/gemm/planner/search.hpp"

#include <limits>
#include <span>

#include "routines/gemm/planner/score.hpp"
#include "routines/gemm/planner/sizes.hpp"
#include "routines/syrk/triangle_blocks.hpp"

namespace gridgemm::detail {
namespace {

constexpr double unfit = std::numeric_limits<double>::infinity();

/// The least score over `sizes`. Scores fall and then rise as a size shrinks, but not smoothly, so the walk
/// ends only after `patience` sizes in a row that fit and are no better.
template <class Score>
double descend(std::span<const Index> sizes, int patience, const Score& score_of) {
  double best = unfit;
  int misses = 0;
  for (const Index size : sizes) {
    const double score = score_of(size);
    if (score < best) {
      best = score;
      misses = 0;
    } else if (score != unfit && ++misses == patience) {
      break;
    }
  }
  return best;
}

/// Tries plans that share one plan's layouts, and keeps the best in `best`.
class Search {
 public:
  Search(const Plan& plan, const Scorer& scorer, const Machine& machine, Candidate& best)
      : plan_(plan),
        scorer_(scorer),
        machine_(machine),
        best_(best),
        heights_(block_options(plan.a.layout.rows.most())),
        widths_(block_options(plan.b.layout.cols.most())) {}

  double try_panels() {
    const auto [rows, cols, layers] = plan_.grid_shape();
    double best = unfit;
    for (const bool in_turns : {false, true}) {
      if (in_turns && (rows == 1) == (cols == 1)) break;
      plan_.owners_take_turns = in_turns;
      best = std::min(best, descend(panel_options(plan_, machine_), 3, [&](Index panel) {
                        plan_.panel = panel;
                        return try_blocks();
                      }));
    }
    return best;
  }

  double consider(const Plan& plan) {
    const Geometry geometry(plan);
    if (!fits(footprint(plan, geometry), machine_) || wastes_scratch(plan, geometry)) return unfit;
    if (plan.start == Start::ramp && geometry.cut < least_ramp_cut) return unfit;
    const Cost cost = predict(plan, geometry, machine_);
    const double score = scorer_.score(geometry, cost);
    if (score < best_.score) best_ = {plan, cost, score};
    return score;
  }

 private:
  double try_blocks() {
    return descend(heights_, 2, [&](Index height) {
      plan_.block_rows = height;
      const auto widest = std::partition_point(widths_.begin(), widths_.end(), [&](Index width) {
        plan_.block_cols = width;
        Plan leaner = plan_;
        leaner.strassen = true;
        return !fits(footprint(leaner), machine_);
      });
      return descend({widest, widths_.end()}, 2, [&](Index width) {
        plan_.block_cols = width;
        return try_variants();
      });
    });
  }

  double try_variants() {
    Plan plan = plan_;
    double best = unfit;
    for (const bool repack : {false, true}) {
      if (repack && machine_.other_forms == 1 && machine_.kernel_wait == 0) break;
      plan.repack = repack;
      for (const Start start : {Start::whole, Start::ramp, Start::own_tiles}) {
        if (start == Start::own_tiles && !all_have_own_tiles(plan)) break;
        plan.start = start;
        for (const bool strassen : {false, true}) {
          plan.strassen = strassen;
          if (!strassen || plan.arithmetic.method == Method::residues) best = std::min(best, consider(plan));
        }
        if (best == unfit) return best;
      }
    }
    return best;
  }

  Plan plan_;
  const Scorer& scorer_;
  const Machine& machine_;
  Candidate& best_;
  std::vector<Index> heights_;
  std::vector<Index> widths_;
};

void improve(const Plan& plan, const Scorer& scorer, const Choices& choices, const Machine& machine,
             Candidate& best) {
  Search search(plan, scorer, machine, best);
  const double found = search.try_panels();
  if (found == unfit || found > best.score) return;
  for (const int lookahead : {2, 3}) {
    Plan deeper = best.plan;
    deeper.lookahead = choices.lookahead.value_or(lookahead);
    search.consider(deeper);
  }
}

/// Each strip of a Gram product splits X again, so what suits all of C may not suit those.
void retune_for_strips(Candidate& candidate, const Choices& choices, const Machine& machine) {
  const Index side = candidate.plan.shape.m;
  const Share middling{Runs::range(0, ceil_div(side, 6)), Runs::range(0, ceil_div(7 * side, 12))};
  const Share upper_half{Runs::range(0, ceil_div(side, 2)), Runs::range(0, side)};
  const Share whole{Runs::range(0, side), Runs::range(0, side)};
  for (const Share& strip : {middling, upper_half, whole}) {
    Plan plan = candidate.plan;
    plan.window = strip;
    if (strip.cols.count == side) plan.stair = stair_of(machine);
    const auto found = retune(plan, choices, machine);
    if (!found) continue;
    plan = found->plan;
    plan.window.reset();
    plan.stair.reset();
    if (!fits(footprint(plan), machine)) continue;  // more blocks than the window's take more buffers
    if (TriangleBlocks(plan, machine).seconds() < TriangleBlocks(candidate.plan, machine).seconds())
      candidate = {plan, predict(plan, machine), candidate.score};
  }
}

}  // namespace

Candidate tune(const Plan& lean, const Arithmetic& arithmetic, bool from_files, int workers,
               const Choices& choices, const Machine& machine) {
  const Footprint need = footprint(lean);
  Candidate best{.plan = lean, .score = unfit};
  for (const Shape& tile : tile_options(lean, choices)) {
    Plan plan = lean;
    plan.chunk = staging_chunk({machine.memory - need.device, machine.host_memory - need.host}, plan.shape,
                               plan.type, plan.grid.size());
    plan.distribute(lean.grid, tile);
    while (plan.chunk > smallest_chunk && !fits(footprint(plan), machine)) plan.chunk /= 2;
    if (!fits(footprint(plan), machine)) continue;
    plan.arithmetic = arithmetic;
    improve(plan, Scorer(plan, from_files, workers, machine), choices, machine, best);
  }
  return best;
}

std::optional<Candidate> retune(Plan plan, const Choices& choices, const Machine& machine) {
  plan.lookahead = choices.lookahead.value_or(1);
  plan.repack = plan.strassen = plan.owners_take_turns = false;
  plan.start = Start::whole;
  Candidate best{.score = unfit};
  improve(plan, Scorer(plan, false, plan.grid.size(), machine), choices, machine, best);
  return best.score == unfit ? std::nullopt : std::optional(best);
}

std::optional<Candidate> Retuner::operator()(const Arithmetic& arithmetic, std::optional<Index> k) {
  Plan plan = first_.with_k(k.value_or(first_.shape.k));
  for (const Answer& answer : answers_) {
    if (answer.arithmetic == arithmetic && answer.k == plan.shape.k) return answer.candidate;
  }
  plan.arithmetic = arithmetic;
  // The rest of k is still in memory.
  Machine machine = machine_;
  machine.memory -= share_bytes(first_).device - share_bytes(plan).device;
  machine.host_memory -= share_bytes(first_).host - share_bytes(plan).host;
  std::optional<Candidate> found = retune(plan, choices_, machine);
  if (found && gram_ && arithmetic.method == Method::residues) retune_for_strips(*found, choices_, machine);
  answers_.push_back({arithmetic, plan.shape.k, found});
  return found;
}

}  // namespace gridgemm::detail
