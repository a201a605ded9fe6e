#include "driver/in_memory.hpp"

#include <tuple>

#include "check/fingerprint.hpp"
#include "check/product_check.hpp"
#include "core/error.hpp"
#include "driver/gram.hpp"
#include "driver/job.hpp"
#include "driver/read_input.hpp"
#include "driver/wrapping.hpp"
#include "routines/gemm/planner/fixed_layouts.hpp"
#include "routines/syrk/symmetrize.hpp"
#include "routines/syrk/triangle_blocks.hpp"
#include "runtime/redistribute.hpp"
#include "runtime/storage.hpp"

namespace gridgemm::detail {
namespace {

/// Whether `stored` is in a store that each worker can reach its part of, in that layout.
bool streams_in(const Matrix& stored, const Distribution& layout) {
  return stored.store() && (stored.store()->whole() || same_placement(stored.layout(), layout));
}

/// Whether no element changes its worker between the two.
bool stays(const Matrix& x, const Matrix& y) {
  return same_placement(x.layout(), y.layout()) || streams_in(x, y.layout()) || streams_in(y, x.layout());
}

/// What the check reads of an operand: the caller's own matrix, unless that would only be uploaded again.
const Matrix& to_check(const Matrix& given, const Matrix& placed) {
  return given.residence() != Residence::device && stays(given, placed) ? placed : given;
}

Operand as_given(const Matrix& matrix) {
  Operand operand = matrix.operand();
  operand.loose = matrix.store() && matrix.store()->whole();
  return operand;
}

}  // namespace

Matrix allocate_like(Team& team, const Matrix& matrix, Residence preferred) {
  try {
    return Matrix::allocate(team, {matrix.layout(), preferred, matrix.order()}, matrix.type());
  } catch (const Error& error) {
    if (!error.on_all_ranks() || error.status() != Status::bad_input) throw;
    return Matrix::allocate(team, {matrix.layout(), Residence::host, matrix.order()}, matrix.type());
  }
}

Index spare_memory(Context& context) {
  const Index held = context.team().held_bytes();
  const Index spare = std::max<Index>(context.machine().memory - held, 0);
  return held == 0 ? spare : leading_bits(spare, 4);
}

void with_room(Context& context, const std::function<void()>& release, const std::function<void()>& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (!error.on_all_ranks() || error.status() != Status::bad_input) throw;
  }
  release();
  context.update_caps();
  work();
}

void require_ok(const Verdict& verdict, std::string_view consequence) {
  if (!verdict.ok)
    throw Error(Status::check_failed, fmt::format("the check failed{}: {}", consequence, verdict.fault),
                true);
}

Completion MemoryProducts::start(const Product& given, const Choices& choices, bool check, bool gram) {
  Team& team = context_.team();
  const Matrix& c = given.c;
  Problem problem{
      {c.rows(), c.cols(), given.a.cols()}, c.type(), as_given(given.a), as_given(given.b), as_given(c)};
  problem.gram = gram;
  const bool in_c = given.beta == 0.0 || given.old_c.rows() == 0;
  const bool keeps_c = check && given.beta != 0.0 && in_c;
  Entry* entry = &entry_within_free_memory(problem, choices, check, keeps_c);
  // Residues take their scratch after the old C has been copied. So their plan must leave room for that copy,
  // or else the copy goes to the host.
  Residence for_old_c = Residence::device;
  if (const Operand& planned = entry->multiplier.plan().c;
      entry->multiplier.guarded() && keeps_c && planned.borrowed) {
    Key smaller = entry->key;
    smaller.memory -= planned.layout.largest_share() * size_of(c.type());
    if (smaller.memory >= entry->key.memory / 2) {
      entry = &entry_for(smaller);
    } else {
      for_old_c = Residence::host;
    }
  }
  Multiplier& multiplier = entry->multiplier;
  const Plan plan = multiplier.plan();
  const Index excess = std::max<Index>(team.scratch_bytes() - Geometry(plan).scratch_bytes(), 0) +
                       std::max<Index>(team.chunk() - plan.chunk, 0) * device_chunks;
  if (footprint(plan).device + excess > entry->key.memory) team.release();
  multiplier.prepare();

  Product product{.alpha = given.alpha, .beta = given.beta};
  product.a = gram ? place_gram_operand(given.a, *entry) : place(given.a, plan.a, given.alpha != 0.0);
  const bool b_from_a = gram && !plan.a.borrowed && (b_is_a_view(plan.grid) || !plan.b.borrowed);
  product.b = b_from_a ? second_operand(team, product.a, plan.b) : place(given.b, plan.b, given.alpha != 0.0);
  product.c = product.old_c = place(c, plan.c, given.beta != 0.0 && in_c);
  Matrix before = in_c ? c : given.old_c;
  if (keeps_c && plan.c.borrowed) {
    before = allocate_like(team, product.c, for_old_c);
    copy(product.c, before);
  }

  multiplier.start(product, [&] {
    if (!in_c) copy(given.old_c, plan.c.borrowed ? c : product.c);
  });
  std::shared_ptr<ProductCheck> test;
  if (check) {
    const Matrix& a = to_check(given.a, product.a);
    const Matrix b =
        gram ? a.with(gram_op(given.a.operand(), given.b.operand())) : to_check(given.b, product.b);
    test = std::make_shared<ProductCheck>(team, Product{given.alpha, a, b, given.beta, before, product.c});
  }
  const bool resident = std::max({plan.a.residence, plan.b.residence, plan.c.residence}) == Residence::device;
  const bool beside = check && resident && !gram && !multiplier.guarded();
  // Between workers the check's vectors pass through the host, which must not wait before the caller does.
  if (beside && team.size() == 1)
    test->start_beside(multiplier.slack(), multiplier.outcome().predicted_seconds);
  return [this, &team, &multiplier, product, c, test, beside, in_place = plan.c.borrowed] {
    if (beside && team.size() > 1) test->start_beside(multiplier.slack(), 0);
    team.finish();
    Outcome outcome = measure(team, multiplier);
    if (test) require_ok(outcome.verdict.emplace(test->verdict(multiplier.slack())));
    if (!in_place) move(product.c, c, bool(test));
    return outcome;
  };
}

Matrix MemoryProducts::place(const Matrix& source, const Operand& operand, bool with_values) {
  if (operand.borrowed) return operand.loose ? source.laid_out(operand.layout) : source;
  Matrix matrix = Matrix::allocate(context_.team(), operand, source.type());
  // A conjugated operand stays a view of the caller's own values.
  if (with_values) copy(unconjugated(source), matrix);
  return matrix;
}

/// A copy that only changes the order lies after the plan's scratch, so that the next product finds it
/// allocated. Residues would move that scratch.
Matrix MemoryProducts::place_gram_operand(const Matrix& source, const Entry& entry) {
  const Plan& plan = entry.multiplier.plan();
  if (plan.a.order == source.order() || source.residence() != Residence::device ||
      entry.multiplier.guarded() || !same_placement(source.layout(), plan.a.layout)) {
    return place(source, plan.a, true);
  }
  Team& team = context_.team();
  const Index offset = Geometry(plan).scratch_bytes();
  const Index room = View::room(plan.a.layout.rows.most(), plan.a.layout.cols.most(), plan.a.order);
  team.reserve(plan.chunk, offset + room * size_of(plan.type));
  Matrix matrix = in_scratch(team, plan.a, plan.type, offset);
  read_matrix(team, unconjugated(source), matrix);
  return matrix;
}

void MemoryProducts::reserve_staging() {
  if (context_.team().chunk() > 0) return;
  context_.update_caps();
  context_.team().reserve(general_chunk({spare_memory(context_), context_.machine().host_memory}));
}

void MemoryProducts::copy(const Matrix& from, const Matrix& to) {
  Team& team = context_.team();
  reserve_staging();
  if (!to.store() && streams_in(from, to.layout())) return read_input(team, from.laid_out(to.layout()), to);
  const Matrix source = reachable(from, true);
  if (streams_in(to, from.layout())) return write_matrix(team, source, to.laid_out(from.layout()));
  const Matrix target = reachable(to, false);
  redistribute(team, source, target);
  if (to.store()) write_matrix(team, target, to);
}

void MemoryProducts::move(const Matrix& from, const Matrix& to, bool check) {
  copy(from, to);
  if (!check || stays(from, to) || fingerprint(context_.team(), from) == fingerprint(context_.team(), to))
    return;
  require_ok({.ok = false, .fault = "a matrix changed on its way between workers"});
}

/// The matrix itself; or, if the devices cannot reach it, one like it that they can.
Matrix MemoryProducts::reachable(const Matrix& matrix, bool with_values) {
  if (!matrix.store()) return matrix;
  Matrix copy = allocate_like(context_.team(), matrix);
  if (with_values) read_matrix(context_.team(), matrix, copy);
  return copy;
}

bool MemoryProducts::Key::operator==(const Key& other) const {
  const auto fields = [](const Key& key) {
    const auto& [grid, tile, lookahead, algorithm, math, moduli, tolerance] = key.choices;
    return std::tie(key.problem, key.check, key.memory, key.host_memory, grid, tile, lookahead, algorithm,
                    math, moduli, tolerance);
  };
  return fields(*this) == fields(other);
}

MemoryProducts::Key MemoryProducts::key_for(const Problem& problem, const Choices& choices, bool check) {
  return {problem, choices, check, spare_memory(context_), context_.machine().host_memory};
}

MemoryProducts::Entry* MemoryProducts::find(const Key& key) {
  const auto known = std::ranges::find(recent_, key, &Entry::key);
  if (known == recent_.end()) return nullptr;
  recent_.splice(recent_.begin(), recent_, known);
  return &recent_.front();
}

MemoryProducts::Entry& MemoryProducts::entry_for(const Key& key) {
  constexpr std::size_t kept = 32;
  if (Entry* known = find(key)) return *known;
  Team& team = context_.team();
  Machine machine = context_.machine();
  machine.memory = key.memory;
  // The only stores here are arrays in host memory.
  machine.file = {std::min(3e9 * copy_threads(context_, 0), 25e9) * machine.workers_per_node, 100e-6};
  Plan plan;
  team.comm().agree(
      [&] { plan = plan_for_layouts(key.problem, key.check, team.size(), key.choices, machine); });
  recent_.push_front({key, Multiplier(team, machine, plan, key.choices, key.problem.gram)});
  if (recent_.size() > kept) recent_.pop_back();
  return recent_.front();
}

/// Reads free memory again, unless the product has its buffers in place and makes only small copies.
MemoryProducts::Entry& MemoryProducts::entry_within_free_memory(const Problem& problem,
                                                                const Choices& choices, bool check,
                                                                bool keeps_c) {
  const Team& team = context_.team();
  const auto in_place = [&](const Entry& entry) {
    const Plan& plan = entry.multiplier.plan();
    Index copies = 0;
    for (const Operand* operand : {&plan.a, &plan.b, &plan.c}) {
      if (!operand->borrowed || (keeps_c && operand == &plan.c))
        copies += operand->layout.largest_share() * size_of(plan.type);
    }
    return !entry.multiplier.guarded() && copies < small_allocation && plan.chunk <= team.chunk() &&
           Geometry(plan).scratch_bytes() <= team.scratch_bytes();
  };
  Entry* const known = find(key_for(problem, choices, check));
  if (known != nullptr && in_place(*known)) return *known;
  context_.update_caps();
  return entry_for(key_for(problem, choices, check));
}

}  // namespace gridgemm::detail
