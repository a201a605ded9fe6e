#include "files/jobs.hpp"

#include <fmt/chrono.h>

#include "check/product_check.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "driver/batches.hpp"
#include "driver/job.hpp"
#include "driver/phases.hpp"
#include "files/compressed.hpp"
#include "files/file_multiplier.hpp"
#include "files/job_parts.hpp"
#include "routines/gemm/limits.hpp"
#include "runtime/generate.hpp"

namespace gridgemm::detail {
namespace {

std::string in_member(const FileBatch& member) {
  return member.output.name.empty() ? "" : fmt::format("in {}, ", member.output.name);
}

double entries_of(const Shape& shape) { return double(shape.m) * double(shape.n); }

/// The outcome of a job on files, from those of its parts. The plan that it shows is the first part's.
class JobOutcome {
 public:
  /// The arguments must outlive this.
  JobOutcome(const FileInputs& inputs, const Observer& observer) : inputs_(inputs), observer_(observer) {
    double most = -1;
    for (const FileBatch& member : inputs.batches()) {
      pages_ += member.batch.pages();
      entries_ += entries_of(member.batch.shape()) * double(member.batch.pages());
      const double work = flops(member.batch.shape(), inputs.type());
      operations_ += double(member.batch.pages()) *
                     (member.batch.b ? work : work / double(2 * std::max<Index>(member.batch.a.cols, 1)));
      if (work > most) largest_ = member.batch.shape();
      most = std::max(most, work);
    }
  }

  /// Tells the observer, the first time.
  void planned(const Outcome& part) {
    if (!std::exchange(told_, true) && observer_.planned) observer_.planned(as_whole(part));
  }

  /// `where` goes before the fault of a check that has failed.
  void add(const Outcome& part, const std::string& where = "") {
    // A part of several pages is the workers', which comes last and has all that is left.
    const double entries = part.pages == 1 ? entries_of(part.shape) : entries_ - entries_done_;
    entries_done_ += entries;
    if (total_) {
      merge_outcomes(*total_, part, entries / std::max(entries_done_, 1.0));
    } else {
      total_ = part;
    }
    if (part.verdict && !part.verdict->ok) total_->verdict.value().fault = where + part.verdict->fault;
  }

  /// Time that belongs to no part.
  void add_reading(double seconds) { reading_ += seconds; }

  [[nodiscard]] Outcome outcome() const { return as_whole(total_.value_or(Outcome{})); }

 private:
  [[nodiscard]] Outcome as_whole(Outcome part) const {
    part.shape = largest_;
    part.pages = pages_;
    part.operations = operations_;
    part.inputs = inputs_.described();
    part.seconds.read += reading_;
    part.type = inputs_.type();
    if (inputs_.grouped()) part.algorithm = grouped_algorithm;
    return part;
  }

  const FileInputs& inputs_;
  const Observer& observer_;
  Shape largest_;
  Index pages_ = 0;
  double operations_ = 0;  ///< without B, one multiplication for each entry
  double entries_ = 0;     ///< of all the products
  double entries_done_ = 0;
  double reading_ = 0;
  bool told_ = false;
  std::optional<Outcome> total_;
};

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

}  // namespace

std::unique_ptr<FileInputs> open_inputs(Context& context, const FileProduct& job, const Observer& observer,
                                        std::span<const ChainFactor> between) {
  auto inputs = std::make_unique<FileInputs>(context, job, false, nullptr, true, between);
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
  return std::make_unique<FileInputs>(context, job, false, std::move(update), keeps_order, between);
}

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

Outcome publish(const Context& context, const FileProduct& job, const FileInputs& inputs, Outcome outcome,
                PendingOutput& output, const Observer& observer, PendingOutput::Attributes attributes) {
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

namespace {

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

/// A layout for one pass over a file: each worker takes a strip of whole lines, unless the user chose
/// otherwise.
Distribution strips(Context& context, Index rows, Index cols, Order order, const Choices& choices) {
  const int workers = context.team().size();
  const bool by_rows = order == Order::row_major;
  const GridShape grid = choices.grid.value_or(by_rows ? GridShape{workers, 1} : GridShape{1, workers});
  const auto axis = [&](Index extent, int procs) {
    return Axis::cyclic(extent, choices.tile.value_or(ceil_div(extent, procs)), procs);
  };
  return Distribution::row_by_row(axis(rows, grid.rows), axis(cols, grid.cols * grid.layers));
}

/// Staging for a job that holds no matrix in memory.
void reserve_staging(Context& context, const Shape& shape, Type type, const Footprint& taken = {}) {
  const Machine& machine = context.machine();
  context.team().release();
  context.team().reserve(staging_chunk({machine.memory - taken.device, machine.host_memory - taken.host},
                                       shape, type, context.team().size()));
}

}  // namespace

Outcome check_stored(Context& context, Product product, const Choices& choices, const Observer& observer,
                     const Footprint& taken) {
  // Where k is much the longest extent, each worker takes the same k of A and B, and so needs no other's.
  const bool by_k = product.a.cols() / 64 > std::max(product.c.rows(), product.c.cols());
  for (Matrix* matrix : {&product.a, &product.b, &product.old_c, &product.c}) {
    if (!matrix->store()) continue;
    const Order lines = by_k && matrix == &product.a   ? Order::column_major
                        : by_k && matrix == &product.b ? Order::row_major
                                                       : matrix->order();
    *matrix = matrix->laid_out(strips(context, matrix->rows(), matrix->cols(), lines, choices));
  }
  Outcome outcome{.shape = {product.c.rows(), product.c.cols(), product.a.cols()}, .type = product.c.type()};
  reserve_staging(context, outcome.shape, outcome.type, taken);
  // With room for longer vectors, the check reads each operand fewer times.
  context.team().reserve(context.team().chunk(),
                         std::min((context.machine().memory - taken.device) / 2, 8 * context.team().chunk()));
  const Slack slack = slack_of(choices, outcome.type, outcome.shape.k);
  outcome.seconds.verify = time_phase(context.comm(), observer, Phase::verify, [&] {
    outcome.verdict = check_product(context.team(), product, slack, progress_of(observer, Phase::verify));
  });
  return outcome;
}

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

void generate_file(Context& context, const RandomFile& file, const Observer& observer) {
  const Convention convention = Convention::of_output(context.comm(), file.name, file.column_major);
  const Orientation orientation = Orientation::of_output(file.extents, convention);
  const Shape shape{orientation.folding().rows, orientation.folding().cols, 0};
  context.comm().agree([&] {
    validate(shape, file.type);
    validate(file.choices, context.team().size());
  });
  reserve_staging(context, shape, file.type);
  const auto output = OutputMatrix::create(context.comm(), file.name, orientation.folding(), file.type,
                                           {file.overwrite, file.compress, convention});
  const Matrix matrix = orientation.stack(output, file.type).matrix;
  fill_random(context.team(),
              matrix.laid_out(strips(context, matrix.rows(), matrix.cols(), matrix.order(), file.choices)),
              {file.seed}, progress_of(observer, Phase::write));
  output->commit(provenance(context, {{"seed", std::to_string(file.seed)}}));
}

}  // namespace gridgemm::detail
