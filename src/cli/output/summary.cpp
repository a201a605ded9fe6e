#include "cli/output/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "core/option_values.hpp"
#include "core/text.hpp"
#include "driver/orientation.hpp"

namespace gridgemm::detail {
namespace {

constexpr std::string_view bench_columns =
    "{:>20} {:>7} {:>9} {:>10} {:>10} {:>9} {:>9} {:>6} {:>7} {:>9}  {}\n";

std::string counted(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string operand(Op op, std::string_view matrix) {
  return fmt::format("{}{}", matrix, op == Op::n ? "" : op == Op::t ? "^T" : "^H");
}

std::string plans_table(const Forecast& forecast) {
  constexpr std::string_view columns = "{:<8} {:<13} {:>11}  {:<20} {:>10} {:>10} {:>11} {:>11}\n";
  std::string text = fmt::format(columns, "", "algorithm", "grid", "A, B, C", "multiply", "efficiency",
                                 "received", "memory");
  for (const Outcome& plan : forecast.plans) {
    const auto& [a, b, c] = plan.residence;
    text += fmt::format(columns, &plan == forecast.plans.data() ? "chosen" : "next", plan.algorithm,
                        to_string(plan.grid), fmt::format("{} {} {}", a, b, c),
                        fmt::format("{:.3g} s", plan.predicted_seconds),
                        fmt::format("{:.0f}%", 100 * forecast.efficiency(plan)),
                        format_bytes(plan.bytes_received), format_bytes(plan.memory.planned));
  }
  return text;
}

std::string allocations_table(const std::vector<Forecast>& forecasts) {
  constexpr std::string_view columns = "{:>11}  {:<12} {:<20} {:>10} {:>10} {:>10} {:>11}\n";
  const auto counts = [](const auto& nodes, const auto& workers) {
    return fmt::format("{:>6} {:>8} ", nodes, workers);
  };
  std::string text = counts("nodes", "workers") + fmt::format(columns, "grid", "math", "A, B, C", "multiply",
                                                              "efficiency", "total", "node-hours");
  for (const Forecast& forecast : forecasts) {
    text += counts(forecast.description.nodes, forecast.workers);
    if (forecast.plans.empty()) {
      text += fmt::format(" {}\n", forecast.error);
      continue;
    }
    const Outcome& plan = forecast.plans.front();
    const auto& [a, b, c] = plan.residence;
    text += fmt::format(columns, to_string(plan.grid), plan.math, fmt::format("{} {} {}", a, b, c),
                        fmt::format("{:.4g} s", plan.predicted_seconds),
                        fmt::format("{:.0f}%", 100 * forecast.efficiency(plan)),
                        fmt::format("{:.4g} s", forecast.seconds()),
                        fmt::format("{:.3g}", forecast.node_hours()));
  }
  return text;
}

/// Where the figures come from, with each default that decides any of the answers.
std::string summarize_sources(const std::vector<Forecast>& forecasts) {
  std::vector<std::string> defaults;
  for (const Forecast& forecast : forecasts) {
    for (const auto& [key, value] : forecast.defaults) {
      const std::string figure = fmt::format("{} = {}", key, value);
      if (std::ranges::count(defaults, figure) == 0) defaults.push_back(figure);
    }
  }
  const Description& job = forecasts.front().description;
  const std::string note = summary_line("note", job.notes.front());
  if (defaults.empty()) return note;
  return note +
         summary_line("defaults", fmt::format("The answer rests on these figures of a typical {} node:",
                                              job.backend == "cuda" ? "H100" : "CPU")) +
         summary_line("", fmt::format("{}", fmt::join(defaults, ", ")));
}

std::string sbatch_lines(const FileProduct& product, const std::vector<Forecast>& forecasts) {
  std::string text = fmt::format("\nTo run it{}:\n", product.a.empty() ? ", with your files for the capitals"
                                                     : product.result.empty() ? ", with your output for OUT"
                                                                              : "");
  for (const Forecast& forecast : forecasts) {
    if (!forecast.plans.empty()) text += fmt::format("  {}\n", forecast.sbatch);
  }
  return text;
}

}  // namespace

double tflops(const Outcome& outcome) {
  const double seconds = outcome.seconds.multiply;
  return seconds > 0 ? (1 - outcome.resumed_fraction) * outcome.operations / seconds / 1e12 : 0;
}

std::string summary_line(std::string_view label, std::string_view text) {
  return fmt::format("{:<8} {}\n", label, text);
}

std::string summarize_machine(const Description& description) {
  std::set<std::string> models;
  for (const WorkerInfo& worker : description.workers) models.insert(worker.model);
  std::string text = summary_line(
      "machine",
      fmt::format("{} over {}: {} in {} on {} ({})", description.backend, description.transport,
                  counted(std::ssize(description.workers), "worker"), counted(description.ranks, "rank"),
                  counted(description.nodes, "node"), fmt::join(models, ", ")));
  for (const std::string& note : description.notes) text += summary_line("note", note);
  return text;
}

std::string scalar_factor(Scalar value) {
  if (value == Scalar{1}) return "";
  return value.imag() == 0 ? fmt::format("{} * ", to_string(value))
                           : fmt::format("({}) * ", to_string(value));
}

std::string summarize_inputs(const FileProduct& product, const Outcome& outcome) {
  const auto given = given_order(product.column_major, product.row_major);
  std::string text;
  for (const Outcome::Input& input : outcome.inputs) {
    std::string label = input.role;
    if (label.size() == 1 || std::isdigit(label[1]) != 0) label[0] = char(std::toupper(label[0]));
    const std::string why = !input.producer.empty() ? input.producer
                            : given                 ? fmt::format("--{}", name(*given))
                                                    : "no marker";
    text += summary_line(label, fmt::format("{}: {} {}, {} ({})", input.name, format_extents(input.shape),
                                            input.element, name(input.order), why));
    if (overrides(given, input.order, input.shape)) {
      text += summary_line("note", fmt::format("{} is read {}: its marker from {} overrides --{}.",
                                               input.name, name(input.order), input.producer, name(*given)));
    }
  }
  return text;
}

std::string summarize_product(const FileProduct& product, const Outcome& outcome) {
  const bool weighted = !product.inner.empty();
  const std::string mask = product.rows.empty() ? "" : "[rows]";
  std::string formula = scalar_factor(product.alpha) + operand(product.op_a, "A") + mask;
  if (weighted) formula += " * diag(inner)";
  if (!weighted || !product.b.empty()) formula += " * " + operand(product.op_b, "B");
  if (!product.c.empty()) formula += fmt::format(" + {}C{}", scalar_factor(product.beta), mask);
  if (product.reduce != Reduction::none) formula = fmt::format("{}({})", name(product.reduce), formula);

  const std::string pages = outcome.algorithm == grouped_algorithm
                                ? counted(outcome.pages, "product") + " in a group, the largest with "
                            : outcome.pages != 1 ? counted(outcome.pages, "page") + " with "
                                                 : "";
  const auto [m, n, k] = outcome.shape;
  return summarize_inputs(product, outcome) +
         summary_line("product",
                      fmt::format("{} in {}, {}m = {}{}, n = {}, k = {}", formula, name(outcome.type), pages,
                                  m, mask.empty() ? "" : " kept", n, k));
}

std::string summarize_plan(const Outcome& outcome) {
  const auto& [a, b, c] = outcome.residence;
  return summary_line("plan",
                      fmt::format("{} on a {} grid, tile {}, block {}x{}, panel {}, lookahead {}",
                                  outcome.algorithm, to_string(outcome.grid), to_string(outcome.tile),
                                  outcome.block_rows, outcome.block_cols, outcome.panel, outcome.lookahead)) +
         summary_line("operands",
                      fmt::format("A: {}, {}C: {}; {} per worker, and {} per rank on the host", a,
                                  b.empty() ? "" : "B: " + b + ", ", c, format_bytes(outcome.memory.planned),
                                  format_bytes(outcome.host_memory.planned)));
}

static std::string summarize_math(const Outcome& outcome) {
  if (outcome.math == "native" && outcome.math_reason.empty()) return "";
  const bool partly = outcome.moduli > 0 && outcome.fallback_fraction > 0 && outcome.fallback_fraction < 1;
  const std::string share =
      partly ? fmt::format(" for {:.3g}% of C", 100 * (1 - outcome.fallback_fraction)) : "";
  return summary_line("math", outcome.math +
                                  (outcome.moduli > 0 ? fmt::format(" with {} moduli", outcome.moduli) : "") +
                                  share + (outcome.math_reason.empty() ? "" : ": " + outcome.math_reason));
}

std::string summarize_overlap(const Outcome::Split& split) {
  if (split.communication == 0) return "";
  return summary_line("overlap", fmt::format("{:.0f}% of {:.3g} s of communication was hidden behind compute",
                                             100 * (1 - split.exposed_communication / split.communication),
                                             split.communication));
}

static std::string summarize_speed(const Outcome& outcome) {
  const std::string predicted =
      fmt::format("; the multiply was predicted to take {:.3g} s", outcome.predicted_seconds);
  return summary_line("speed", fmt::format("{:.4g} TFLOP/s{}", tflops(outcome),
                                           outcome.predicted_seconds > 0 ? predicted : ""));
}

std::string summarize_run(const Outcome& outcome, double total_seconds, bool with_math) {
  const Outcome::Seconds& seconds = outcome.seconds;
  const std::string resumed = fmt::format("{:.0f}% came from a checkpoint", 100 * outcome.resumed_fraction);
  return (outcome.resumed_fraction > 0 ? summary_line("resumed", resumed) : "") +
         (with_math ? summarize_math(outcome) : "") +
         (outcome.gram ? summary_line("gram", "one triangle mirrors the other") : "") +
         summary_line(
             "seconds",
             fmt::format("read {:.3f}, multiply {:.3f}, verify {:.3f}, write {:.3f}, total {:.3f}",
                         seconds.read, seconds.multiply, seconds.verify, seconds.write, total_seconds)) +
         summarize_speed(outcome) + summarize_overlap(outcome.split) +
         summary_line("memory",
                      fmt::format("planned {}, peak {} on the largest worker",
                                  format_bytes(outcome.memory.planned), format_bytes(outcome.memory.peak)));
}

std::string summarize_check(const std::optional<Verdict>& verdict) {
  if (!verdict) return summary_line("check", "skipped");
  return summary_line("check", fmt::format("{}: residual {:.2g}, tolerance {:.2g}",
                                           verdict->verified() ? "ok"
                                           : verdict->ok       ? "NOT VERIFIED"
                                                               : "FAILED",
                                           verdict->residual, verdict->tolerance)) +
         (verdict->unchecked_rows == 0 || !verdict->ok
              ? ""
              : summary_line(
                    "note",
                    fmt::format(
                        "Entries in {} rows could not be judged, as their terms overflow. No other is wrong.",
                        verdict->unchecked_rows)));
}

std::string summarize_forecasts(const FileProduct& product, const std::vector<Forecast>& forecasts) {
  const Forecast& forecast = first_feasible(forecasts);
  const Outcome& plan = forecast.plans.front();
  const std::string heading = "Everything below is a prediction; nothing was run.\n";
  const std::string premises = summarize_sources(forecasts) + summarize_product(product, plan) +
                               (plan.gram ? summary_line("gram", "one triangle mirrors the other") : "");
  if (forecasts.size() > 1)
    return heading + premises + '\n' + allocations_table(forecasts) + sbatch_lines(product, forecasts);

  const auto [read, multiply, verify, write] = plan.seconds;
  const Description& job = forecast.description;
  const Index idle = forecast.workers - plan.grid.size();
  const auto nodes = [](std::optional<int> count) {
    return count ? counted(*count, "node") : "over 2^20 workers";
  };
  return heading +
         summary_line("machine", fmt::format("{}: {} on {}{}", job.backend,
                                             counted(forecast.workers, "worker"), counted(job.nodes, "node"),
                                             idle > 0 ? fmt::format(", of which the plan leaves {} idle",
                                                                    counted(idle, "worker"))
                                                      : "")) +
         premises + summarize_plan(plan) + summarize_math(plan) +
         summary_line("memory", fmt::format("{} per worker, and {} of each node's host memory",
                                            format_bytes(plan.memory.planned),
                                            format_bytes(forecast.node_host_memory))) +
         summary_line("traffic",
                      fmt::format("a worker receives {} at most; the lower bound on {} is {}",
                                  format_bytes(plan.bytes_received), counted(forecast.workers, "worker"),
                                  format_bytes(forecast.lower_bound))) +
         summary_line("seconds",
                      fmt::format("read {:.3g}, multiply {:.3g}, verify {:.3g}, write {:.3g}, total {:.3g}",
                                  read, multiply, verify, write, sum(plan.seconds))) +
         summary_line("speed", fmt::format("{:.4g} TFLOP/s, {:.0f}% of the workers' GEMM rate", tflops(plan),
                                           100 * forecast.efficiency(plan))) +
         summary_line("cost", fmt::format("{:.3g} node-hours", forecast.node_hours())) +
         summary_line("fits", fmt::format("on the devices of {}, or in the host memory of {}",
                                          nodes(forecast.fewest_nodes_on_devices),
                                          nodes(forecast.fewest_nodes_on_hosts))) +
         '\n' + plans_table(forecast) + sbatch_lines(product, forecasts);
}

std::string bench_heading(const Benchmark& benchmark) {
  const Batching& batching = benchmark.batching;
  const char* mask = batching.rows ? "[rows]" : "";
  std::string formula = operand(benchmark.op_a, "A") + mask;
  if (batching.inner) formula += " * diag(inner)";
  if (!batching.no_b) formula += " * " + operand(benchmark.op_b, batching.gram ? "A" : "B");
  if (batching.reduce != Reduction::none)
    formula = fmt::format("{}({} - y{})", name(batching.reduce), formula, mask);

  std::string text = fmt::format("{} in {}", formula, name(benchmark.type));
  if (batching.group) text += ", a group of " + counted(std::ssize(benchmark.members), "member");
  if (batching.pages) text += ", " + counted(*batching.pages, "page");
  if (batching.shared != Shared::neither)
    text += batching.shared == Shared::a ? " with one A" : " with one B";
  if (batching.rows) text += fmt::format(", {:.3g}% of m kept", 100 * *batching.rows);
  if (batching.inner) text += fmt::format(", {:.3g}% of k kept", 100 * *batching.inner);
  if (batching.plain()) {
    const bool per_page = batching.pages && batching.shared == Shared::neither;
    text += fmt::format("; the vendor's is one plain A * B{} on one device", per_page ? " per page" : "");
  }
  return summary_line("product", text + '\n') + fmt::format(bench_columns, "m x n x k", "grid", "math",
                                                            "predicted", "seconds", "TFLOP/s", "vendor",
                                                            "ratio", "spread", "residual", "check");
}

std::string bench_row(const Shape& shape, const BenchmarkOutcome& result) {
  const auto& [outcome, ours, baseline] = result;
  const auto rate = [](const Timing& timing) { return fmt::format("{:.4g}", timing.tflops()); };
  const Verdict verdict = outcome.verdict.value();
  return fmt::format(bench_columns, to_string(shape), to_string(outcome.grid),
                     outcome.moduli > 0 ? fmt::format("{} moduli", outcome.moduli) : outcome.math,
                     outcome.predicted_seconds > 0 ? fmt::format("{:.4g}", outcome.predicted_seconds) : "-",
                     fmt::format("{:.4g}", ours.median), rate(ours), baseline ? rate(*baseline) : "-",
                     baseline ? fmt::format("{:.3f}", baseline->median / ours.median) : "-",
                     fmt::format("{:.1f}%", 100 * (ours.max - ours.min) / ours.median),
                     fmt::format("{:.2g}", verdict.residual),
                     verdict.ok ? "ok" : fmt::format("FAILED: {}", verdict.fault));
}

std::string bench_row(const Shape& shape, const Error& error) {
  return fmt::format("{:>20} {}{}\n", to_string(shape),
                     error.status() == Status::check_failed ? "" : "not run: ", error.what());
}

}  // namespace gridgemm::detail
