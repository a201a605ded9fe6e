#include "driver/plan_cache.hpp"

#include <tuple>

#include "driver/copy.hpp"
#include "routines/gemm/planner/fixed_layouts.hpp"

namespace gridgemm::detail {
namespace {

Operand as_given(const Matrix& matrix) {
  Operand operand = matrix.operand();
  operand.loose = is_loose(matrix);
  return operand;
}

/// The stairs add a sixteenth to the arithmetic, within the heights at which a GEMM is fast.
Index stair_of_triangle(Index own_rows, const Machine& machine) {
  const Index lowest = round_up(8 * machine.granule, 16);
  return std::clamp(own_rows / 16 / lowest, Index{1}, Index{4}) * lowest;
}

}  // namespace

PlanCache::Planned PlanCache::plan(const Product& given, const Choices& choices, bool check, bool gram) {
  Team& team = context_.team();
  const Matrix& c = given.c;
  Problem problem{
      {c.rows(), c.cols(), given.a.cols()}, c.type(), as_given(given.a), as_given(given.b), as_given(c)};
  problem.gram = gram;
  if (const auto& mask = given.a.mask())
    problem.triangle = {*mask, stair_of_triangle(c.layout().rows.most(), context_.machine())};
  const bool keeps_c = (check || gram) && given.adds_to_c();
  Entry* entry = &entry_within_free_memory(problem, choices, check, keeps_c);
  // Residues take their scratch after the old C has been copied. So their plan must leave room for that copy,
  // or else the copy goes to the host.
  Residence for_old_c = Residence::device;
  if (const Operand& planned = entry->multiplier.plan().c;
      entry->multiplier.selects_moduli() && keeps_c && planned.borrowed) {
    Key smaller = entry->key;
    smaller.memory -= planned.layout.largest_share() * size_of(c.type());
    if (smaller.memory >= entry->key.memory / 2) {
      entry = &entry_for(smaller);
    } else {
      for_old_c = Residence::host;
    }
  }
  const Plan& plan = entry->multiplier.plan();
  const Index excess = std::max<Index>(team.scratch_bytes() - Geometry(plan).scratch_bytes(), 0) +
                       std::max<Index>(team.chunk() - plan.chunk, 0) * device_chunks;
  if (footprint(plan).device + excess > entry->key.memory) team.release();
  return {entry->multiplier, for_old_c};
}

bool PlanCache::Key::operator==(const Key& other) const {
  const auto fields = [](const Key& key) {
    const auto& [grid, tile, lookahead, algorithm, math, moduli, tolerance] = key.choices;
    return std::tie(key.problem, key.check, key.memory, key.host_memory, grid, tile, lookahead, algorithm,
                    math, moduli, tolerance);
  };
  return fields(*this) == fields(other);
}

PlanCache::Key PlanCache::key_for(const Problem& problem, const Choices& choices, bool check) {
  return {problem, choices, check, context_.spare_memory(), context_.machine().host_memory};
}

PlanCache::Entry* PlanCache::find(const Key& key) {
  const auto known = std::ranges::find(recent_, key, &Entry::key);
  if (known == recent_.end()) return nullptr;
  recent_.splice(recent_.begin(), recent_, known);
  return &recent_.front();
}

PlanCache::Entry& PlanCache::entry_for(const Key& key) {
  constexpr std::size_t kept = 32;
  if (Entry* known = find(key)) return *known;
  Team& team = context_.team();
  Machine machine = context_.machine();
  machine.memory = key.memory;
  // The only stores here are arrays in host memory.
  constexpr double rate_of_a_thread = 4.5e9;
  const int threads = context_.description().workers.front().threads;
  machine.file = {rate_of_a_thread * threads * machine.workers_per_node / machine.workers_per_rank, 50e-6};
  machine.file_system_bandwidth = std::numeric_limits<double>::infinity();
  Plan plan;
  team.comm().agree(
      [&] { plan = plan_for_layouts(key.problem, key.check, team.size(), key.choices, machine); });
  recent_.push_front({key, Multiplier(team, machine, plan, key.choices, key.problem.gram)});
  if (recent_.size() > kept) recent_.pop_back();
  return recent_.front();
}

/// Reads free memory again, unless the product has its buffers in place and makes only small copies.
PlanCache::Entry& PlanCache::entry_within_free_memory(const Problem& problem, const Choices& choices,
                                                      bool check, bool keeps_c) {
  const Team& team = context_.team();
  const auto in_place = [&](const Entry& entry) {
    const Plan& plan = entry.multiplier.plan();
    Index copies = 0;
    for (const Operand* operand : {&plan.a, &plan.b, &plan.c}) {
      if (!operand->borrowed || (keeps_c && operand == &plan.c))
        copies += operand->layout.largest_share() * size_of(plan.type);
    }
    return !entry.multiplier.selects_moduli() && copies < small_allocation && plan.chunk <= team.chunk() &&
           Geometry(plan).scratch_bytes() <= team.scratch_bytes();
  };
  Entry* const known = find(key_for(problem, choices, check));
  if (known != nullptr && in_place(*known)) return *known;
  context_.update_caps();
  return entry_for(key_for(problem, choices, check));
}

}  // namespace gridgemm::detail
