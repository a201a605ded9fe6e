#include "cli/forecast.hpp"

#include <fmt/core.h>

#include <cmath>

#include "core/text.hpp"
#include "driver/job.hpp"
#include "model/communication_bound.hpp"
#include "routines/gemm/planner/capacity.hpp"
#include "routines/gemm/planner/score.hpp"

namespace gridgemm::detail {
namespace {

constexpr std::size_t most_plans = 5;

/// As a context finds it, with `workers` on each node. A cap cannot raise what a machine file gives.
Machine machine_with(int workers, const MachineFile& file, const Settings& settings) {
  const auto capped = [&](Index there, std::optional<Index> cap, int sharers) {
    if (!cap) return there;
    return settings.machine.empty() ? *cap / sharers : std::min(there, *cap / sharers);
  };
  Machine machine = file.machine;
  machine.workers_per_node = workers;
  machine.workers_per_rank = std::min(machine.workers_per_rank, workers);
  machine.memory = capped(machine.memory, settings.options.memory, 1);
  machine.host_memory =
      capped(machine.host_memory / workers, settings.options.host_memory, machine.workers_per_rank);
  return machine;
}

/// With files that are stored row by row, as h5py writes them.
Problem problem_of(const Settings& settings) {
  const Type type = settings.product.type.value_or(Type::f64);
  const auto stored = [&](Op op) {
    return Operand{.order = op == Op::n ? Order::row_major : Order::column_major,
                   .conjugate = op == Op::c && is_complex(type)};
  };
  return {settings.shapes.back(),        type,          stored(settings.product.op_a),
          stored(settings.product.op_b), stored(Op::n), true};
}

Outcome predicted_outcome(const Plan& plan, int workers, const Choices& choices, const Machine& machine) {
  Outcome outcome = describe_plan(plan, choices, machine);
  const auto [read, verify, write] = predict_file_phases(plan, workers, machine);
  outcome.seconds = {read, outcome.predicted_seconds, verify, write};
  outcome.operations = flops(outcome.shape, outcome.type);
  outcome.bytes_received = most_bytes_received(plan);
  outcome.memory.peak = outcome.memory.planned;
  outcome.host_memory.peak = outcome.host_memory.planned;
  return outcome;
}

std::string provenance(const Settings& settings, const MachineFile& file) {
  if (settings.machine.empty())
    return "The figures are typical ones; --machine FILE.toml gives those of your own.";
  const auto count = [&](Provenance source) {
    return std::ranges::count_if(file.sources, [&](const auto& figure) { return figure.second == source; });
  };
  return fmt::format("Of the figures in {}, {} are measured and {} from a data sheet; the rest are assumed.",
                     settings.machine, count(Provenance::measured), count(Provenance::data_sheet));
}

}  // namespace

Forecast make_forecast(const Settings& settings, const MachineFile& file) {
  const int workers = settings.workers;
  const Choices& choices = settings.product.choices;
  const Problem problem = problem_of(settings);
  const Machine machine = machine_with(std::min(workers, file.machine.workers_per_node), file, settings);
  const std::vector<Candidate> candidates = rank_plans(problem, workers, choices, machine);

  const Machine whole_node = machine_with(file.machine.workers_per_node, file, settings);
  Forecast forecast{
      .description = {.backend = file.gpu ? "cuda" : "cpu",
                      .transport = file.gpu ? "nccl" : "mpi",
                      .ranks = int(ceil_div(workers, machine.workers_per_rank)),
                      .nodes = int(ceil_div(workers, machine.workers_per_node)),
                      .notes = {provenance(settings, file)},
                      .versions = {{"gridgemm", std::string(version())}}},
      .workers = workers,
      .ideal_seconds =
          flops(problem.shape, problem.type) / machine.flops.at(std::size_t(problem.type)) / workers,
      .lower_bound = std::llround(least_words(problem.shape, workers)) * size_of(problem.type),
      .node_host_memory = footprint(candidates.front().plan).host *
                          std::min(machine.workers_per_node, candidates.front().plan.grid.size()),
      .fewest_nodes_on_devices = fewest_nodes(problem, Residence::device, whole_node),
      .fewest_nodes_on_hosts = fewest_nodes(problem, Residence::host, whole_node)};
  for (std::size_t i = 0; i < std::min(candidates.size(), most_plans); ++i) {
    forecast.plans.push_back(predicted_outcome(candidates[i].plan, workers, choices, machine));
  }
  return forecast;
}

}  // namespace gridgemm::detail
