#include "cli/forecast.hpp"

#include <cmath>
#include <set>

#include "cli/plan_inputs.hpp"
#include "cli/sbatch.hpp"
#include "core/text.hpp"
#include "driver/job.hpp"
#include "driver/pipeline.hpp"
#include "model/communication_bound.hpp"
#include "routines/gemm/planner/capacity.hpp"
#include "routines/gemm/planner/score.hpp"
#include "routines/syrk/triangle_blocks.hpp"

namespace gridgemm::detail {
namespace {

constexpr std::size_t most_plans = 5;

std::string provenance(const Settings& settings, const MachineFile& file) {
  if (settings.machine.empty())
    return "The figures are typical ones; --machine FILE.toml gives those of your own.";
  const auto count = [&](Provenance source) {
    return std::ranges::count_if(file.sources, [&](const auto& figure) { return figure.second == source; });
  };
  return fmt::format("Of the figures in {}, {} are measured and {} from a data sheet; the rest are assumed.",
                     settings.machine, count(Provenance::measured), count(Provenance::data_sheet));
}

/// Predicts one product on one number of workers.
class Forecaster {
 public:
  Forecaster(const Settings& settings, const PlanInputs& inputs, const MachineFile& file, int workers)
      : settings_(settings), inputs_(inputs), file_(file), workers_(workers) {}

  /// Only what is known without a plan.
  [[nodiscard]] Forecast allocation() const {
    const Machine machine = machine_of(file_);
    return {.description = {.backend = file_.gpu ? "cuda" : "cpu",
                            .transport = file_.gpu ? "nccl" : "mpi",
                            .ranks = int(ceil_div(workers_, machine.workers_per_rank)),
                            .nodes = int(ceil_div(workers_, machine.workers_per_node)),
                            .notes = {provenance(settings_, file_)},
                            .versions = {{"gridgemm", std::string(version())}}},
            .workers = workers_};
  }

  [[nodiscard]] Forecast forecast() const {
    const Problem& problem = inputs_.problem;
    const Machine machine = machine_of(file_);
    const std::vector<Candidate> candidates = rank_plans(problem, workers_, choices(), machine);
    const Plan& chosen = candidates.front().plan;

    Forecast result = allocation();
    for (std::size_t i = 0; i < std::min(candidates.size(), most_plans); ++i)
      result.plans.push_back(outcome_of(candidates[i].plan, machine));
    result.peak = machine.flops.at(std::size_t(problem.type)) * workers_;
    result.lower_bound = std::llround(least_words(problem.shape, workers_)) * size_of(problem.type);
    const int neighbours = std::min(machine.workers_per_node, chosen.grid.size());
    result.node_host_memory = footprint(chosen).host * neighbours;
    const Machine whole_node = machine_with(workers_per_node(), file_);
    result.fewest_nodes_on_devices = fewest_nodes(problem, Residence::device, whole_node);
    result.fewest_nodes_on_hosts = fewest_nodes(problem, Residence::host, whole_node);
    for (const DefaultFigure& figure : default_figures(file_)) {
      if (decides(figure.key, chosen, result.plans.front())) result.defaults.push_back(figure);
    }
    const auto in_slabs =
        inputs_.compressed ? std::nullopt : plan_pipelined(problem, chosen, workers_, choices(), machine);
    if (in_slabs) {
      result.plans.front() = outcome_of(*in_slabs);
      result.node_host_memory = (footprint(in_slabs->slab).host + in_slabs->buffers.host) * neighbours;
    }
    const Index cpu_memory = file_.gpu ? 0 : result.plans.front().memory.planned * neighbours;
    result.sbatch = sbatch_command(
        settings_, {.gpu = file_.gpu,
                    .nodes = result.description.nodes,
                    .whole_nodes = workers_ == result.description.nodes * file_.machine.workers_per_node,
                    .workers = workers_,
                    .workers_per_rank = machine.workers_per_rank,
                    .cores_per_rank = machine.cores_per_rank,
                    .node_memory = result.node_host_memory + cpu_memory,
                    .seconds = result.seconds()});
    return result;
  }

 private:
  [[nodiscard]] const Choices& choices() const { return settings_.product.choices; }

  [[nodiscard]] int workers_per_node() const {
    return settings_.plan.workers_per_node.value_or(file_.machine.workers_per_node);
  }

  /// As a context finds it, with `workers` on each node. A cap cannot raise what a machine file gives.
  [[nodiscard]] Machine machine_with(int workers, const MachineFile& file) const {
    const auto capped = [&](Index there, std::optional<Index> cap, int sharers) {
      if (!cap) return there;
      return settings_.machine.empty() ? *cap / sharers : std::min(there, *cap / sharers);
    };
    Machine machine = file.machine;
    machine.workers_per_node = workers;
    machine.workers_per_rank = std::min(machine.workers_per_rank, workers);
    machine.memory = capped(machine.memory, settings_.options.memory, 1);
    machine.host_memory =
        capped(machine.host_memory / workers, settings_.options.host_memory, machine.workers_per_rank) -
        ceil_div(inputs_.host_bytes, machine.workers_per_rank);
    return machine;
  }

  [[nodiscard]] Machine machine_of(const MachineFile& file) const {
    return machine_with(std::min(workers_, workers_per_node()), file);
  }

  [[nodiscard]] Outcome outcome_of(const Plan& plan, const Machine& machine) const {
    const Problem& problem = inputs_.problem;
    const bool in_stretches = problem.gram && !problem.in_slabs && plan.arithmetic.method != Method::residues;
    const auto stretch = in_stretches ? out_of_core_plan(plan, choices(), machine) : std::nullopt;
    const Outcome outcome = problem.gram ? describe_gram(plan, stretch, choices(), machine)
                                         : describe_plan(plan, choices(), machine);
    return completed(outcome, predict_file_phases(plan, workers_, machine, problem.gram), plan, machine, 1);
  }

  [[nodiscard]] Outcome outcome_of(const PipelinedPlan& plan) const {
    return completed(describe_pipelined(plan, inputs_.problem.shape, choices()),
                     predict_exposed(plan, workers_), plan.slab, plan.machine, plan.slabs);
  }

  /// Of a job that runs the plan so many `times`.
  [[nodiscard]] Outcome completed(Outcome outcome, const FilePhases& phases, const Plan& plan,
                                  const Machine& machine, Index times) const {
    const auto [read, verify, write] = phases;
    outcome.seconds = {read, outcome.predicted_seconds, settings_.product.check ? verify : 0, write};
    if (settings_.product.beta != Scalar{}) {
      const auto bytes = double(times * plan.c.layout.largest_share() * size_of(plan.type));
      outcome.seconds.read += streaming_seconds(Residence::file, bytes, plan, machine);
    }
    outcome.operations = flops(outcome.shape, outcome.type);
    outcome.inputs = inputs_.described;
    outcome.bytes_received = times * most_bytes_received(plan);
    outcome.memory.peak = outcome.memory.planned;
    outcome.host_memory.peak = outcome.host_memory.planned;
    return outcome;
  }

  /// Whether the answer quotes a figure, or else half or twice the figure would change the time of the
  /// multiply or of the job by a tenth, or leave no plan.
  [[nodiscard]] bool decides(const std::string& key, const Plan& chosen, const Outcome& answer) const {
    if (key == "workers-per-node") return !settings_.plan.workers_per_node;
    if (key == "cores-per-rank" || key == name(chosen.type)) return true;
    const auto differs = [&](const Plan& plan, const Machine& machine) {
      const Outcome other = outcome_of(plan, machine);
      const auto far = [](double x, double y) { return std::abs(x - y) > 0.1 * y; };
      return far(other.predicted_seconds, answer.predicted_seconds) ||
             far(sum(other.seconds), sum(answer.seconds));
    };
    // Planning is slow and pricing is quick. Only these can rule a plan out without showing in the price of
    // the one that was chosen.
    const std::set<std::string_view> limits{"memory", "host-memory", "int8", "inside-bandwidth",
                                            "between-bandwidth"};
    for (const double factor : {0.5, 2.0}) {
      const Machine machine = machine_of(with_scaled_figure(file_, key, factor));
      if (!limits.contains(key) && !differs(chosen, machine)) continue;
      try {
        if (differs(choose_plan(inputs_.problem, workers_, choices(), machine), machine)) return true;
      } catch (const Error& error) {
        if (error.cause() != Cause::out_of_memory) throw;
        return true;
      }
    }
    return false;
  }

  const Settings& settings_;
  const PlanInputs& inputs_;
  const MachineFile& file_;
  int workers_;
};

std::vector<int> worker_counts(const PlanRequest& request, const MachineFile& file) {
  constexpr int most_workers = 1 << 20;
  const int per_node = request.workers_per_node.value_or(file.machine.workers_per_node);
  std::vector<int> counts = request.workers;
  for (const int nodes : request.nodes) {
    if (nodes > most_workers / per_node)
      throw bad_input("--nodes: {} nodes of {} workers are more than {} workers", nodes, per_node,
                      most_workers);
    counts.push_back(nodes * per_node);
  }
  return counts;
}

}  // namespace

std::vector<Forecast> make_forecasts(const Settings& settings, const MachineFile& file) {
  const std::vector<int> counts = worker_counts(settings.plan, file);
  const PlanInputs inputs = plan_inputs(settings);
  std::vector<Forecast> forecasts;
  for (const int workers : counts) {
    const Forecaster forecaster(settings, inputs, file, workers);
    try {
      forecasts.push_back(forecaster.forecast());
    } catch (const Error& error) {
      if (error.status() != Status::bad_input) throw;
      forecasts.emplace_back(forecaster.allocation()).error = error.what();
    }
  }
  if (std::ranges::all_of(forecasts, [](const Forecast& one) { return one.plans.empty(); }))
    throw bad_input("{}", forecasts.back().error);
  return forecasts;
}

const Forecast& first_feasible(const std::vector<Forecast>& forecasts) {
  return *std::ranges::find_if(forecasts, [](const Forecast& one) { return !one.plans.empty(); });
}

}  // namespace gridgemm::detail
