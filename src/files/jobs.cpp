#include "files/jobs.hpp"

#include <fmt/chrono.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "driver/batches.hpp"
#include "driver/phases.hpp"
#include "files/bands.hpp"
#include "files/compressed.hpp"
#include "files/file_multiplier.hpp"
#include "files/job_outcome.hpp"

namespace gridgemm::detail {
namespace {

std::string in_member(const FileBatch& member) {
  return member.output.name.empty() ? "" : fmt::format("in {}, ", member.output.name);
}

struct OnGrid {
  const FileBatch* member;
  GridProducts products;

  /// For the fault of a check.
  [[nodiscard]] std::string where(Index number) const {
    return in_member(*member) + (member->batch.pages() == 1 ? ""
                                 : products.folded          ? "with the pages folded into one matrix, "
                                                            : fmt::format("on page {}, ", number));
  }
};

/// Where a job's batches go.
struct Routes {
  std::vector<OnGrid> grid;
  std::vector<const FileBatch*> workers;
  Index parts = 0;  ///< for progress: the ordinary products, and one for all the rest

  Routes(Context& context, const FileInputs& inputs,
         const std::function<BatchRoute(const Batch&)>& route_for) {
    context.comm().agree([&] {
      for (const FileBatch& member : inputs.batches()) {
        const BatchRoute route = route_for(member.batch);
        if (route == BatchRoute::workers) {
          workers.push_back(&member);
        } else {
          parts += grid.emplace_back(OnGrid{&member, {&member.batch, route == BatchRoute::folded}})
                       .products.size();
        }
      }
    });
    if (needs_workers()) ++parts;
  }

  /// An empty group gets its outcome from them too.
  [[nodiscard]] bool needs_workers() const { return !workers.empty() || grid.empty(); }
};

/// Small members of a group run side by side, unless the user's choices need the grid.
BatchRoute route_in(const FileInputs& inputs, const Batch& batch, int workers, const Choices& choices) {
  const BatchRoute route = route_of(batch, workers, choices);
  const bool small = double(batch.pages()) * flops(batch.shape(), batch.type()) < 0x1p30;
  return inputs.grouped() && small && !needs_grid(batch, choices) ? BatchRoute::workers : route;
}

/// Reading, multiplying, checking and writing overlap there, and all count as `phase`.
Outcome run_on_workers(Context& context, const Routes& routes, BatchOptions options, const Observer& observer,
                       Phase phase) {
  std::vector<Batch> batches;
  batches.reserve(routes.workers.size());
  for (const FileBatch* member : routes.workers)
    batches.emplace_back(member->batch).name = member->output.name;
  options.progress = progress_of(observer, phase, routes.parts - 1, routes.parts);
  begin_job(context.team());
  Outcome outcome;
  const double seconds =
      time_together(context.comm(), [&] { outcome = run_batches(context, batches, options); });
  (phase == Phase::verify ? outcome.seconds.verify : outcome.seconds.multiply) = seconds;
  return outcome;
}

/// Jobs that update one dataset take turns, and each reads what the last has written.
std::unique_ptr<FileInputs> open_inputs(Context& context, const FileProduct& job, const Observer& observer) {
  auto inputs = std::make_unique<FileInputs>(context, job, false);
  if (!inputs->in_place()) return inputs;
  inputs = nullptr;
  const Communicator& comm = context.comm();
  bool said = false;
  auto update = begin_update(comm, job.result, [&] {
    if (observer.note && !std::exchange(said, true))
      observer.note(fmt::format("Waiting for another job that is updating {}.", job.result));
    if (comm.max(Index{job.checkpoint && observer.should_stop && observer.should_stop()}) == 1)
      throw Error(Status::stopped, "stopped while waiting for another job; run the same command again", true);
  });
  const bool keeps_order = !job.checkpoint || Checkpoint::keeps_order(comm, job);
  return std::make_unique<FileInputs>(context, job, false, std::move(update), keeps_order);
}

/// Gives each batch its result's store.
std::shared_ptr<PendingOutput> create_output(const Communicator& comm, const FileProduct& job,
                                             FileInputs& inputs) {
  const std::span batches = inputs.batches();
  if (!inputs.grouped()) {
    const NewDataset& wanted = batches[0].output;
    const auto output = OutputMatrix::create(comm, job.result, wanted.folding, wanted.type, inputs.writing());
    batches[0].write_to(output);
    return output;
  }
  std::vector<NewDataset> members;
  for (const FileBatch& member : batches) members.push_back(member.output);
  const auto output = OutputGroup::create(comm, job.result, members, inputs.writing());
  for (Index i = 0; i < std::ssize(batches); ++i) batches[i].write_to(output->member(i));
  return output;
}

/// Puts the result in place, unless its check has failed.
Outcome publish(const Context& context, const FileProduct& job, const FileInputs& inputs, Outcome outcome,
                PendingOutput& output, const Observer& observer, PendingOutput::Attributes attributes = {}) {
  if (!passed(outcome)) return outcome;
  const auto [rows, cols, layers] = outcome.grid;
  std::ranges::copy(inputs.names(), std::back_inserter(attributes));
  attributes.insert(attributes.end(),
                    {{"op_a", std::string(name(job.op_a))},
                     {"op_b", std::string(name(job.op_b))},
                     {"alpha", to_string(job.alpha)},
                     {"beta", to_string(job.beta)},
                     {"math", outcome.math},
                     {"grid", fmt::format("{}x{}x{}", rows, cols, layers)},
                     {"verified", outcome.verdict && outcome.verdict->verified() ? "true" : "false"}});
  if (job.reduce != Reduction::none) attributes.emplace_back("reduce", name(job.reduce));
  if (outcome.moduli > 0) attributes.emplace_back("moduli", std::to_string(outcome.moduli));
  if (job.choices.tolerance) attributes.emplace_back("tolerance", fmt::format("{}", *job.choices.tolerance));
  if (outcome.fallback_fraction > 0)
    attributes.emplace_back("fallback_fraction", fmt::format("{}", outcome.fallback_fraction));
  if (outcome.verdict) attributes.emplace_back("residual", fmt::format("{}", outcome.verdict->residual));
  if (outcome.verdict && outcome.verdict->unchecked_rows > 0)
    attributes.emplace_back("unchecked_rows", std::to_string(outcome.verdict->unchecked_rows));
  if (observer.progress) observer.progress(Phase::write, 1);
  outcome.seconds.write +=
      time_together(context.comm(), [&] { output.commit(provenance(context, attributes)); });
  return outcome;
}

/// Of a result that an earlier run put in place. Its inputs may be gone, so the verdict is that run's.
Outcome published_outcome(const Communicator& comm, const FileProduct& job, Outcome outcome) {
  outcome.resumed_fraction = 1;
  if (const std::string residual = output_attribute(comm, job.result, "residual"); !residual.empty()) {
    Slack slack = slack_of(job.choices, outcome.type, outcome.shape.k);
    slack.depth = outcome.shape.k;
    outcome.verdict = {.residual = std::strtod(residual.c_str(), nullptr),
                       .tolerance = Tolerance(outcome.type, outcome.shape.k, slack).bound(),
                       .unchecked_rows = std::strtoll(
                           output_attribute(comm, job.result, "unchecked_rows").c_str(), nullptr, 10)};
  }
  return outcome;
}

Outcome multiply_resumably(Context& context, const FileProduct& job, FileInputs& inputs,
                           const Observer& observer) {
  FileBatch* const only = inputs.grouped() ? nullptr : inputs.batches().data();
  if (only == nullptr || !only->batch.folded()) {
    throw Error(
        Status::bad_input,
        with_option_names(
            "--checkpoint needs one ordinary product, or a stack that folds into one; it cannot go with "
            "other batches, groups, --inner, --rows, --reduce or a --c that is one column"),
        true);
  }
  const OnGrid work{only, {&only->batch, true}};
  JobOutcome totals(inputs, observer);
  FileMultiplier multiplier(context, job, work.products, inputs.host_bytes());
  Checkpoint checkpoint(context, job, multiplier.plan(), only->extents, observer);
  if (checkpoint.stays_native()) multiplier.keep_native("the checkpoint was begun with native math");
  if (checkpoint.published()) {
    multiplier.identify(checkpoint);
    checkpoint.discard();
    totals.add(published_outcome(context.comm(), job, multiplier.planned()));
    return totals.outcome();
  }
  const auto output = OutputMatrix::create(context.comm(), job.result, only->output.folding,
                                           only->output.type, inputs.writing(), checkpoint.resumable());
  only->write_to(output);
  checkpoint.attach(output);
  totals.planned(multiplier.planned());
  totals.add(multiplier.run(0, observer, &checkpoint), work.where(0));
  if (passed(totals.outcome())) checkpoint.keep_finished();
  Outcome outcome = publish(context, job, inputs, totals.outcome(), *output, observer, checkpoint.marks());
  checkpoint.discard();
  return outcome;
}

}  // namespace

OutputMatrix::Attributes provenance(const Context& context, OutputMatrix::Attributes particular) {
  particular.emplace_back("gridgemm_version", version());
  particular.emplace_back("created", fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))));
  particular.emplace_back("backend", context.description().backend);
  return particular;
}

Outcome multiply_files(Context& context, const FileProduct& job, const Observer& observer) {
  Team& team = context.team();
  const std::unique_ptr<FileInputs> opened = open_inputs(context, job, observer);
  FileInputs& inputs = *opened;
  if (job.checkpoint) return multiply_resumably(context, job, inputs, observer);
  const Routes routes(context, inputs,
                      [&](const Batch& batch) { return route_in(inputs, batch, team.size(), job.choices); });
  const auto output = create_output(team.comm(), job, inputs);
  const auto tidy = team.on_lone_error([&](const std::exception& /*error*/) { output->discard(); });

  JobOutcome totals(inputs, observer);
  std::optional<Decoded> decoded;
  const auto begin = [&](const Outcome& plan) {
    totals.planned(plan);
    if (decoded) return;
    decoded = decode(team.comm(), job, to_cache(inputs.batches(), routes.workers, team.size()),
                     result_bytes(inputs.batches()), progress_of(observer, Phase::read));
    totals.add_reading(decoded->seconds);
  };
  Index part = 0;
  for (const OnGrid& work : routes.grid) {
    FileMultiplier multiplier(context, job, work.products, inputs.host_bytes());
    begin(multiplier.planned());
    for (Index i = 0; i < work.products.size(); ++i) {
      const Outcome outcome = multiplier.run(i, observer_of(observer, part++, routes.parts));
      totals.add(outcome, work.where(i));
      if (!passed(outcome)) return totals.outcome();
    }
  }
  if (routes.needs_workers()) {
    const auto planned = [&](Outcome plan) {
      plan.host_memory.planned = team.comm().max(team.host_budget().used());
      begin(plan);
      if (observer.progress) observer.progress(Phase::multiply, double(part) / double(routes.parts));
    };
    const BatchOptions options{.choices = job.choices, .check = job.check, .planned = planned};
    Outcome outcome = run_on_workers(context, routes, options, observer, Phase::multiply);
    if (decoded && routes.grid.empty()) outcome.seconds.multiply -= decoded->seconds;
    totals.add(outcome);
    totals.planned(totals.outcome());  // an empty group has had no plan
  }
  decoded.reset();
  return publish(context, job, inputs, totals.outcome(), *output, observer);
}

Outcome verify_files(Context& context, const FileProduct& job, const Observer& observer) {
  const FileInputs inputs(context, job, true);
  const Routes routes(context, inputs, [&](const Batch& batch) {
    const BatchRoute route = route_in(inputs, batch, context.team().size(), job.choices);
    return route == BatchRoute::folded ? route : BatchRoute::workers;
  });

  JobOutcome totals(inputs, observer);
  const Decoded decoded =
      decode(context.comm(), job, operands_of(inputs.batches()), 0, progress_of(observer, Phase::read));
  totals.add_reading(decoded.seconds);
  for (Index part = 0; const OnGrid& work : routes.grid) {
    const Outcome outcome =
        check_stored(context, work.products[0], job.choices, observer_of(observer, part++, routes.parts));
    totals.add(outcome, work.where(0));
    if (!passed(outcome)) return totals.outcome();
  }
  if (routes.needs_workers())
    totals.add(
        run_on_workers(context, routes, {.choices = job.choices, .given = true}, observer, Phase::verify));
  return totals.outcome();
}

}  // namespace gridgemm::detail
