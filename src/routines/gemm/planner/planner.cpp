#include "routines/gemm/planner/planner.hpp"

#include "core/error.hpp"
#include "core/text.hpp"
#include "routines/gemm/limits.hpp"
#include "routines/gemm/planner/grids.hpp"
#include "routines/gemm/planner/search.hpp"
#include "routines/gemm/planner/sizes.hpp"
#include "routines/syrk/triangle_blocks.hpp"

namespace gridgemm::detail {
namespace {

/// Every way to place the operands in which none is further from the device than a larger one.
std::vector<Residences> residences_by_size(const Shape& shape) {
  const std::array sizes{shape.m * shape.k, shape.k * shape.n, shape.m * shape.n};
  std::array<std::size_t, 3> order{2, 1, 0};  // of equals, keeping C saves the most
  std::stable_sort(order.begin(), order.end(),
                   [&](std::size_t x, std::size_t y) { return sizes.at(x) < sizes.at(y); });
  std::vector<Residences> result;
  for (int large = 0; large < 3; ++large) {
    for (int middle = 0; middle <= large; ++middle) {
      for (int small = 0; small <= middle; ++small) {
        auto& residences = result.emplace_back();
        residences.at(order[0]) = Residence(small);
        residences.at(order[1]) = Residence(middle);
        residences.at(order[2]) = Residence(large);
      }
    }
  }
  return result;
}

/// Nearest to the device first.
std::vector<Residences> placements(const Problem& problem) {
  if (!problem.from_files) return {{problem.a.residence, problem.b.residence, problem.c.residence}};
  std::vector<Residences> all = residences_by_size(problem.shape);
  if (problem.gram) std::erase_if(all, [](const Residences& some) { return some[0] != some[1]; });
  return all;
}

/// Whether moving operands further out could free memory that the plan would gain from.
bool held_back_by_memory(const Candidate& candidate, const Machine& machine) {
  const auto& [plan, cost, score] = candidate;
  const Index used = footprint(plan).device;
  const bool resident = std::max({plan.a.residence, plan.b.residence, plan.c.residence}) == Residence::device;
  if (resident && used < machine.memory / 4) return false;
  return used >= machine.memory / 10 * 9 || cost.total - cost.communication >= 1.05 * cost.compute;
}

/// Quotes the smallest caps that work: of one kind, if raising that one is enough.
Error refusal(const Shape& shape, const std::vector<Footprint>& needs, const Machine& machine) {
  const auto shortfall = [&](const Footprint& need) {
    const Index device = std::max<Index>(need.device - machine.memory, 0);
    const Index host = std::max<Index>(need.host - machine.host_memory, 0);
    return std::pair(device > 0 && host > 0, device + host);
  };
  const Footprint need = std::ranges::min(needs, {}, shortfall);
  std::string text = fmt::format("the {}x{}x{} product does not fit in memory", shape.m, shape.n, shape.k);
  if (need.device > machine.memory) {
    text += format_message(": a worker needs at least {} (--memory), and has {}", format_bytes(need.device),
                           format_bytes(machine.memory));
  }
  if (need.host > machine.host_memory) {
    const Index workers = machine.workers_per_rank;
    text += format_message("{} a rank needs at least {} on the host (--host-memory), and has {}",
                           need.device > machine.memory ? ";" : ":", format_bytes(need.host * workers),
                           format_bytes(machine.host_memory * workers));
  }
  return out_of_memory("{}", text);
}

std::vector<Candidate> rank_with(const Arithmetic& arithmetic, const Problem& problem, int workers,
                                 const Choices& choices, const Machine& machine,
                                 std::vector<Footprint>& needs) {
  // Reproducible math has nothing to fall back on, so it leaves room for whatever the data may need.
  Arithmetic largest = arithmetic;
  if (choices.math == Math::reproducible)
    largest = {Method::residues, choices.moduli.value_or(most_moduli(problem.type)),
               !is_complex(problem.type)};
  std::vector<Candidate> candidates;
  for (const Grid& grid : promising_grids(problem.shape, problem.type, workers, choices, machine)) {
    std::optional<Candidate> best;
    for (const Residences& residences : placements(problem)) {
      Plan lean = leanest_plan(problem, grid, residences, choices);
      lean.arithmetic = largest;
      if (!fits(needs.emplace_back(footprint(lean)), machine)) continue;
      Candidate found = tune(lean, arithmetic, problem.from_files, workers, choices, machine);
      if (problem.gram) score_as_gram(found, machine);
      if (!best || found.score < best->score) best = found;
      if (!held_back_by_memory(found, machine)) break;
    }
    if (best) candidates.push_back(*best);
  }

  std::ranges::stable_sort(candidates, {}, &Candidate::score);
  return candidates;
}

}  // namespace

bool can_plan(const Problem& problem, int workers, const Choices& choices, const Machine& machine) {
  for (const Grid& grid : promising_grids(problem.shape, problem.type, workers, choices, machine)) {
    for (const Residences& residences : placements(problem)) {
      if (fits(footprint(leanest_plan(problem, grid, residences, choices)), machine)) return true;
    }
  }
  return false;
}

std::vector<Candidate> rank_plans(const Problem& problem, int workers, const Choices& choices,
                                  const Machine& machine) {
  validate(problem.shape, problem.type);
  validate(choices, workers);
  validate_math(choices, problem.shape, problem.type);
  std::vector<Footprint> needs;
  const auto rank = [&](const Arithmetic& arithmetic) {
    return rank_with(arithmetic, problem, workers, choices, machine, needs);
  };
  const Arithmetic residues{Method::residues, choices.moduli.value_or(usual_moduli(problem.type))};

  Arithmetic first;
  if (needs_residues(choices, problem.type, problem.shape.k)) first = residues;
  if (choices.math == Math::tf32 && machine.tensor_cores) first.method = Method::tf32;
  if (choices.math == Math::bf16 && machine.tensor_cores) first.method = Method::bf16;
  std::vector<Candidate> candidates = rank(first);
  if (candidates.empty()) throw refusal(problem.shape, needs, machine);

  if (choices.math != Math::fast || first == residues || problem.shape.k > longest_residue_k)
    return candidates;

  // The moduli selector's scans are spent even if it then turns the data down, so a close call stays native.
  const Candidate& native = candidates.front();
  const double worthwhile = 0.95 * seconds_of(native, problem.gram, machine);
  const double least_operations = flops(problem.shape, Type::f64) * residues.planes(problem.type) * 7 / 8;
  if (least_operations / (problem.gram || problem.triangle ? 2 : 1) / workers / machine.int8_ops >=
      worthwhile)
    return candidates;
  std::vector<Candidate> faster = rank(residues);
  // Only a native Gram product can read an X that does not fit in memory just once; see out_of_core_plan.
  if (!faster.empty() && seconds_of(faster.front(), problem.gram, machine) < worthwhile &&
      faster.front().score < native.score &&
      !(problem.gram && problem.from_files && faster.front().plan.a.residence == Residence::file)) {
    return faster;
  }
  return candidates;
}

}  // namespace gridgemm::detail
