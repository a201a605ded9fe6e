#include "driver/batches.hpp"

#include "check/freivalds.hpp"
#include "core/error.hpp"
#include "driver/copy.hpp"
#include "driver/driver.hpp"
#include "driver/gram.hpp"
#include "driver/job.hpp"
#include "routines/batched/run.hpp"
#include "routines/syrk/symmetrize.hpp"
#include "runtime/aliasing.hpp"

namespace gridgemm::detail {
namespace {

/// In multiplications, of which moving an element is worth many.
double effort(const Batch& batch) {
  const auto [m, n, k] = batch.shape();
  const double moved =
      double(batch.a.rows) * double(k) + double(batch.b ? k : 0) * double(n) + double(m) * double(n);
  return 1e6 + double(batch.pages()) * (double(m) * double(n) * double(batch.b ? k : 0) + 100 * moved);
}

bool in_whole_stores(const Batch& batch) {
  const auto whole = [](const Stack& stack) { return is_loose(stack.matrix); };
  return whole(batch.a) && whole(batch.result) && (!batch.b || whole(*batch.b)) &&
         (batch.beta == 0.0 || whole(*batch.c)) && (!batch.inner || whole(*batch.inner));
}

std::vector<Partition> partition_all(std::span<const Batch> batches, int workers) {
  std::vector<Partition> partitions;
  std::vector<double> loads(workers);
  for (const Batch& batch : batches) {
    if (batches.size() == 1 || effort(batch) > 0x1p32 || !in_whole_stores(batch)) {
      partitions.push_back(Partition::among(workers, batch));
      continue;
    }
    const auto idlest = std::ranges::min_element(loads);
    *idlest += effort(batch);
    partitions.push_back(Partition::all_for(int(idlest - loads.begin()), batch));
  }
  return partitions;
}

/// Staging that leaves room for what else the budgets hold.
void reserve_staging(Context& context, std::span<const Batch> batches) {
  Team& team = context.team();
  if (team.chunk() > 0) return;
  context.update_caps();
  const MemoryBudget& host = team.host_budget();
  const Footprint spare{context.spare_memory(),
                        team.comm().min((host.cap() - host.used()) / std::ssize(team.workers()))};
  const bool small = std::ranges::all_of(
      batches, [](const Batch& batch) { return batch.result.matrix.store() && effort(batch) < 0x1p27; });
  team.reserve(std::min(general_chunk(spare), small ? MiB : largest_chunk));
}

Outcome describe(const PlannedBatch& largest, const Choices& choices) {
  const auto& [batch, partition, tiling] = largest;
  const auto residence = [](const Stack& stack) { return std::string(name(stack.matrix.residence())); };
  return {.shape = batch->shape(),
          .type = batch->type(),
          .math_reason = choices.math == Math::native ? "" : "products that go whole to workers are native",
          .algorithm = partition.by_rows ? "batched-rows" : "batched",
          .grid = {int(partition.parts.size())},
          .tile = {tiling.rows, tiling.cols, tiling.depth},
          .block_rows = tiling.rows,
          .block_cols = tiling.cols,
          .panel = tiling.depth,
          .residence = {residence(batch->a), batch->b ? residence(*batch->b) : "", residence(batch->result)},
          .pages = 0,
          .gram = batch->gram.has_value()};
}

/// Plans the tiles, and gives the team their scratch.
std::vector<PlannedBatch> plan(Context& context, std::span<const Batch> batches,
                               std::vector<Partition> partitions, Tiling::Terms terms) {
  Team& team = context.team();
  std::vector<Tiling> tilings;
  const auto tile = [&] {
    terms.memory = context.spare_memory() - device_chunks * team.chunk();
    tilings.clear();
    Index most = 0;
    for (const Batch& batch : batches) {
      const Tiling& tiling = tilings.emplace_back(batch, partitions[tilings.size()], terms);
      most = std::max({most, tiling.scratch_bytes(),
                       batch.gram && !tiling.mirrors ? std::min(terms.memory, 16 * MiB) : 0});
    }
    return most;
  };
  Index scratch = tile();
  if (scratch > team.scratch_bytes()) {
    context.update_caps();
    scratch = tile();
  }
  std::vector<PlannedBatch> planned;
  for (std::size_t i = 0; i < batches.size(); ++i)
    planned.push_back({&batches[i], std::move(partitions[i]), tilings[i]});
  const Index chunk = team.chunk();
  if (team.scratch_bytes() > terms.memory) team.release();
  team.reserve(chunk, scratch);
  return planned;
}

/// The copies may need the tiles' memory.
void copy_back(Context& context, const LocalCopies& copies) {
  const auto free_scratch = [&team = context.team()] {
    const Index chunk = team.chunk();
    team.release();
    team.reserve(chunk);
  };
  context.with_room([&] { copies.copy_back(); }, free_scratch);
}

Outcome multiply_on_workers(Context& context, const Batch& batch, const Choices& choices, bool check) {
  bool writing = false;  // from when it is planned
  try {
    Outcome outcome = run_batches(
        context, {&batch, 1},
        {.choices = choices, .check = check, .planned = [&](const Outcome& /*plan*/) { writing = true; }});
    if (check) require_ok(*outcome.verdict);
    return outcome;
  } catch (const Error& error) {
    throw writing ? after_writing(error) : error;
  }
}

}  // namespace

Outcome run_batches(Context& context, std::span<const Batch> batches, const BatchOptions& options) {
  if (batches.empty())
    return {.algorithm = "batched",
            .verdict = options.check ? std::optional(Verdict{}) : std::nullopt,
            .pages = 0};
  // Workers mirror a finished result, in which beta * C would have to be symmetric.
  const auto cannot_mirror = [](const Batch& batch) { return batch.gram && batch.beta != 0.0; };
  if (std::ranges::any_of(batches, cannot_mirror)) {
    std::vector<Batch> general(batches.begin(), batches.end());
    for (Batch& batch : general) {
      if (cannot_mirror(batch)) batch.gram.reset();
    }
    return run_batches(context, general, options);
  }
  Team& team = context.team();
  reserve_staging(context, batches);
  std::vector<Partition> partitions = partition_all(batches, team.size());

  const auto allocate = [&](Operand operand, Type type) {
    context.update_caps_for(operand.layout.largest_share() * size_of(type));
    // The tiles must still find room.
    const Index spare =
        context.spare_memory() - device_chunks * team.chunk() - std::max(team.scratch_bytes(), MiB);
    if (operand.layout.largest_share() * size_of(type) > spare / 2) operand.residence = Residence::host;
    return Matrix::allocate(team, operand, type);
  };
  const auto copy = [&](const Matrix& from, const Matrix& to) {
    move_matrix(context, from, to, options.check);
  };
  std::vector<LocalCopies> local_copies;
  for (Partition& partition : partitions)
    local_copies.emplace_back(partition, batches[local_copies.size()].reduce, options.given, allocate, copy);

  // The fused kernel needs a few MiB, which a tight cap may not leave.
  const bool fused = batches.size() == 1 && !options.given && can_fuse(team, batches[0]) &&
                     context.spare_memory() - device_chunks * team.chunk() > 2 * MiB;
  Index k = 0;
  for (const Batch& batch : batches) k = std::max(k, batch.a.cols);
  const Slack slack = options.given ? slack_of(options.choices, batches[0].type(), k) : Slack{};
  Tiling::Terms terms{options.check || options.given, options.given ? std::optional(slack) : std::nullopt,
                      fused};
  auto planned = plan(context, batches, partitions, terms);

  Outcome outcome =
      describe(*std::ranges::max_element(planned, {}, [](const PlannedBatch& x) { return effort(*x.batch); }),
               options.choices);
  for (const Batch& batch : batches) outcome.pages += batch.pages();
  for (const LocalCopies& copies : local_copies) outcome.bytes_received += copies.bytes();
  if (batches.size() > 1) outcome.grid.rows = team.size();
  outcome.memory.planned = team.scratch_bytes() + device_chunks * team.chunk() + outcome.bytes_received;
  if (options.planned) options.planned(outcome);

  BatchFindings findings = run_tiles(team, planned, options.progress);
  // Only reductions take short cuts, and they never overwrite an operand.
  if (findings.doubts) {
    terms.fused = false;
    terms.in_order = true;
    findings = run_tiles(team, plan(context, batches, std::move(partitions), terms), options.progress);
  }
  const Index scratch = team.scratch_bytes();
  for (const LocalCopies& copies : local_copies) copy_back(context, copies);
  std::vector<Batch> mirrored;
  for (const auto& [batch, partition, tiling] : planned) {
    if (!batch->gram || tiling.mirrors || options.given) continue;
    team.reserve(team.chunk(), scratch);
    for (Index page = 0; page < batch->pages(); ++page)
      symmetrize(team, batch->result.page(page), Runs::range(0, batch->a.rows), *batch->gram, scratch);
    mirrored.push_back(*batch);
  }
  if (terms.check && findings.verdict.ok && !mirrored.empty()) {
    for (const Batch& batch : mirrored) {
      if (const auto& store = batch.result.matrix.store()) store->flush();
    }
    if (mirrored.size() == batches.size()) findings.verdict = {};
    keep_worse(findings.verdict, run_batches(context, mirrored, {.given = true}).verdict.value());
  }

  if (findings.verdict.tolerance == 0) findings.verdict.tolerance = Tolerance(outcome.type, k, slack).bound();
  if (terms.check) outcome.verdict = findings.verdict;
  measure_peaks(team, outcome);
  outcome.host_memory.planned = outcome.host_memory.peak;
  return outcome;
}

Error after_writing(const Error& error) {
  if (error.status() != Status::bad_input) return error;
  return {Status::failure, fmt::format("{} (part of the result may have changed)", error.what()),
          error.on_all_ranks()};
}

bool adds_in_place(const Batch& batch) {
  if (batch.beta == 0.0) return true;
  const Matrix& c = batch.c->matrix;
  const Matrix& result = batch.result.matrix;
  return c.operand() == result.operand() &&
         std::ranges::equal(c.shares(), result.shares(),
                            [](const View& x, const View& y) { return same_elements(x, y); });
}

Outcome multiply_batch(Context& context, Batch batch, const Choices& choices, bool check) {
  batch.gram = gram_of(context.comm(), batch);
  const BatchRoute route = route_of(batch, context.team().size(), choices);
  const Shape shape = batch.shape();
  if (route == BatchRoute::workers || shape.m == 0 || shape.n == 0)
    return multiply_on_workers(context, batch, choices, check);

  const bool in_place = context.comm().min(Index{adds_in_place(batch)}) == 1;
  const GridProducts products{&batch, route == BatchRoute::folded};
  const auto multiply = [&](Index number) {
    Product product = batch.gram ? with_b_as_view(products[number]) : products[number];
    if (in_place) product.old_c = {};
    return start_product(context, product, choices, check, batch.gram.has_value())();
  };
  Outcome all = multiply(0);
  for (Index page = 1; page < products.size(); ++page) {
    try {
      merge_outcomes(all, multiply(page), 1 / double(page + 1));
    } catch (const Error& error) {
      throw after_writing(reworded(error, fmt::format("in page {}: {}", page, error.what())));
    }
  }
  all.shape = shape;
  all.pages = batch.pages();
  return all;
}

}  // namespace gridgemm::detail
