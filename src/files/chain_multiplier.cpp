#include "files/chain_multiplier.hpp"

#include "check/fingerprint.hpp"
#include "driver/driver.hpp"
#include "driver/phases.hpp"
#include "files/compressed.hpp"
#include "files/job_parts.hpp"
#include "kernels/residue/statistics.hpp"
#include "runtime/row_scan.hpp"

namespace gridgemm::detail {
namespace {

using Step = ChainMultiplier::Step;

/// What matrices may take of a memory, so that panels of a good size fit beside them.
Index room_for_matrices(Index memory) { return memory / 4 * 3; }

Product product_of(const Step& step, const Matrix& result) {
  const Matrix old_c = step.addend ? step.addend->matrix : Matrix();
  return {step.alpha, step.a->matrix, step.b->matrix, step.beta, old_c, result};
}

Problem problem_of(const Step& step) {
  const Matrix& a = step.a->matrix;
  const Matrix& b = step.b->matrix;
  return {.shape = {a.rows(), b.cols(), a.cols()},
          .type = a.type(),
          .a = a.laid_out({}).operand(),
          .b = b.laid_out({}).operand(),
          .c = {.order = step.result ? step.result->matrix.order() : Order::row_major},
          .from_files = true};
}

/// Whether it holds NaN or infinity. `layout` is for a matrix in a whole store. Collective; needs staging.
bool holds_nonfinite(Team& team, const Matrix& given, const Distribution& layout) {
  const Matrix matrix = is_loose(given) ? given.laid_out(layout) : given;
  const Index side = longest_vector(team);
  for (Index row = 0; row < matrix.rows(); row += side) {
    const Index rows = std::min(side, matrix.rows() - row);
    const auto found = scratch_vector<kernels::RowStatistics>(team, 0, rows);
    const auto references = scratch_vector<int>(team, 1, rows);
    std::ranges::fill(references, 0);
    for (Index col = 0; col < matrix.cols(); col += side) {
      const Matrix block = matrix.sub(row, col, rows, std::min(side, matrix.cols() - col));
      scan_rows<kernels::RowStatistics>(team, block, {}, found, references);
      if (std::ranges::any_of(found, [](const auto& line) { return line.nonfinite != 0; })) return true;
    }
  }
  return false;
}

}  // namespace

ChainMultiplier::ChainMultiplier(Context& context, const FileProduct& job, Spill spill, Index host_bytes)
    : context_(context),
      team_(context.team()),
      job_(job),
      host_bytes_(host_bytes),
      intermediates_(context, std::move(spill), host_bytes) {
  begin_job(team_);
}

void ChainMultiplier::require_plan(const Shape& shape, Type type, const Choices& choices) const {
  const Operand stored{.order = Order::row_major};
  const Problem problem{shape, type, stored, stored, stored, true};
  team_.comm().agree(
      [&] { choose_plan(problem, team_.size(), choices, intermediates_.machine_without({})); });
}

std::shared_ptr<Term> ChainMultiplier::multiply(const Step& step, const Observer& observer) {
  const Problem problem = problem_of(step);
  const Communicator& comm = team_.comm();
  double moving = time_phase(comm, observer, Phase::read, [&] { make_room(step, problem); });
  const Footprint taken = Intermediates::bytes(waiting(step));
  const Machine machine = intermediates_.machine_without(taken);
  const Plan plan = plan_for(step, problem, machine);
  moving += time_together(comm, [&] { place_intermediates(step, plan, machine); });
  auto result = step.result ? step.result : intermediates_.make(step.formula, plan.c, plan.type);

  Outcome outcome = run(step, *result, plan, machine, observer);
  outcome.operations = flops(plan.shape, plan.type);
  outcome.seconds.read += moving;
  outcome.memory.planned += taken.device;
  outcome.host_memory.planned += host_bytes_ + taken.host * machine.workers_per_rank;
  if (outcome.verdict) {
    outcome.seconds.verify += time_together(comm, [&] {
      check_moves(step, *outcome.verdict);
      if (!outcome.verdict->ok || !result->intermediate) return;
      result->fingerprint = fingerprint(team_, result->matrix);
      if (overflowed(step, *result, plan)) outcome.verdict->unchecked_rows = plan.shape.m;
    });
  }
  products_.push_back({step.formula, outcome});
  return passed(outcome) ? result : nullptr;
}

Outcome ChainMultiplier::check(const Step& step, const Observer& observer) {
  Footprint taken = Intermediates::bytes(intermediates_.in_memory());
  taken.host = context_.machine().host_memory - intermediates_.machine_without(taken).host_memory;
  Outcome outcome =
      check_stored(context_, product_of(step, step.result->matrix), step.choices, observer, taken);
  outcome.seconds.verify += time_together(team_.comm(), [&] { check_moves(step, outcome.verdict.value()); });
  return outcome;
}

/// The intermediates in memory that the step's plan does not count.
std::vector<Term*> ChainMultiplier::waiting(const Step& step) const {
  std::vector<Term*> terms = intermediates_.in_memory();
  std::erase_if(terms, [&](const Term* term) { return term == step.a.get() || term == step.b.get(); });
  return terms;
}

/// Waiting intermediates may keep a quarter of a memory, and more if the product fits on the devices too.
void ChainMultiplier::make_room(const Step& step, const Problem& problem) {
  const Machine whole = intermediates_.machine_without({});
  const auto [m, n, k] = problem.shape;
  const Index needed = ceil_div(m * k + k * n + m * n, team_.size()) * size_of(problem.type);
  for (auto terms = waiting(step); !terms.empty(); terms = waiting(step)) {
    const Footprint taken = Intermediates::bytes(terms);
    const bool resident = taken.device + needed <= room_for_matrices(whole.memory);
    const bool crowds_devices = !resident && taken.device > whole.memory / 4;
    const bool crowds_hosts = !resident && taken.host > whole.host_memory / 4;
    if (!crowds_devices && !crowds_hosts &&
        can_plan(problem, team_.size(), step.choices, intermediates_.machine_without(taken))) {
      return;
    }
    const Residence crowded = crowds_hosts ? Residence::host : Residence::device;
    const auto found = std::ranges::find(terms, crowded, [](const Term* x) { return x->matrix.residence(); });
    intermediates_.evict(found != terms.end() ? **found : *terms.front());
  }
}

/// The planner takes every matrix for one in a file, which it may prefer to stream. An intermediate would
/// have to be written first, so it is brought as near to the devices as there is room for.
Plan ChainMultiplier::plan_for(const Step& step, Problem problem, const Machine& machine) const {
  Plan plan;
  team_.comm().agree([&] {
    plan = choose_plan(problem, team_.size(), step.choices, machine);
    Plan nearer = plan;
    const auto bring_near = [&](Operand& operand) {
      const Residence planned = operand.residence;
      for (const Residence residence : {Residence::device, Residence::host}) {
        operand.residence = residence;
        const Footprint shares = share_bytes(nearer);
        const bool has_room = residence == Residence::device
                                  ? shares.device <= room_for_matrices(machine.memory)
                                  : shares.host <= room_for_matrices(machine.host_memory);
        if (residence == planned || has_room) return;
      }
      operand.residence = planned;
    };
    if (step.a->intermediate && !step.a->file) bring_near(nearer.a);
    if (step.b->intermediate && !step.b->file) bring_near(nearer.b);
    if (!step.result) bring_near(nearer.c);
    if (nearer.a == plan.a && nearer.b == plan.b && nearer.c == plan.c) return;
    problem.a.residence = nearer.a.residence;
    problem.b.residence = nearer.b.residence;
    problem.c.residence = nearer.c.residence;
    problem.from_files = false;
    try {
      plan = choose_plan(problem, team_.size(), step.choices, machine);
    } catch (const Error& error) {
      if (error.cause() != Cause::out_of_memory) throw;
    }
  });
  return plan;
}

/// Moves the operands that are intermediates to where the plan wants them, while the other matrices have no
/// memory yet. If there is no room for two copies even so, they go by way of a file.
void ChainMultiplier::place_intermediates(const Step& step, const Plan& plan, const Machine& machine) {
  std::vector<std::pair<Term*, Operand>> moves;
  for (const auto& [term, where] : {std::pair{step.a.get(), plan.a}, {step.b.get(), plan.b}}) {
    if (term->intermediate && !Intermediates::lies_as(*term, where)) moves.emplace_back(term, where);
  }
  // The last product's buffers are kept where they are in nobody's way, as pinning memory takes long.
  const Index chunk = std::min(team_.chunk(), plan.chunk);
  if (team_.chunk() > plan.chunk ||
      (moves.empty() ? 1 : 2) * footprint(plan).device + team_.scratch_bytes() > machine.memory) {
    team_.release();
  }
  team_.reserve(std::max(chunk, smallest_chunk));
  const auto move_all = [&] {
    for (const auto& [term, where] : moves) intermediates_.move(*term, where);
  };
  try {
    return move_all();
  } catch (const Error& error) {
    if (!lacks_memory(error)) throw;
  }
  for (const auto& [term, where] : moves) {
    if (!Intermediates::lies_as(*term, where)) intermediates_.move_to_file(*term);
  }
  move_all();
}

/// The driver borrows the intermediates, and places the user's matrices itself.
Outcome ChainMultiplier::run(const Step& step, const Term& result, Plan plan, Machine machine,
                             const Observer& observer) {
  const Footprint all = share_bytes(plan);
  plan.a.borrowed = step.a->intermediate;
  plan.b.borrowed = step.b->intermediate;
  plan.c.borrowed = result.intermediate;
  const Footprint lent{all.device - share_bytes(plan).device, all.host - share_bytes(plan).host};
  machine.memory -= lent.device;
  machine.host_memory -= lent.host;
  Multiplier multiplier(team_, machine, plan, step.choices);

  const Product product = product_of(step, result.matrix);
  const Index output_bytes = step.result ? plan.shape.m * plan.shape.n * size_of(plan.type) : 0;
  const Decoded decoded = decode(team_.comm(), job_, to_cache(job_, product, plan, false), output_bytes, {});
  // A product adds to what its result holds, unless it streams from one file to another.
  if (step.addend && result.intermediate && !(result.file && is_loose(product.old_c))) {
    multiplier.prepare();
    copy_matrix(context_, laid_out(product, plan).old_c, result.matrix);
    if (result.file) result.file->flush();
  }
  Driver driver(context_, multiplier, job_.check);
  driver.start(product, Driver::Job{observer});
  Outcome outcome = driver.finish();
  outcome.seconds.read += decoded.seconds;
  outcome.memory.planned += lent.device;
  outcome.host_memory.planned += lent.host * machine.workers_per_rank;
  return outcome;
}

void ChainMultiplier::check_moves(const Step& step, Verdict& verdict) {
  for (const Term* term : {step.a.get(), step.b.get(), step.addend.get()}) {
    if (!verdict.ok || term == nullptr || !term->intermediate) continue;
    if (fingerprint(team_, term->matrix) == term->fingerprint) continue;
    verdict.ok = false;
    verdict.residual = HUGE_VAL;
    verdict.fault = fmt::format("the intermediate {} has changed since it was checked", term->name);
  }
}

/// An entry that is too large for the type is rightly infinite. But the chain's result may then be finite,
/// and the next product's check would take that infinity for an input.
bool ChainMultiplier::overflowed(const Step& step, const Term& result, const Plan& plan) {
  return holds_nonfinite(team_, result.matrix, plan.c.layout) &&
         !holds_nonfinite(team_, step.a->matrix, plan.a.layout) &&
         !holds_nonfinite(team_, step.b->matrix, plan.b.layout);
}

}  // namespace gridgemm::detail
