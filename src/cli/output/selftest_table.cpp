#include "cli/output/selftest_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "cli/output/summary.hpp"
#include "routines/gemm/choices.hpp"

namespace gridgemm::detail {
namespace {

constexpr std::string_view columns =
    "{:<12} {:>8}  {:<6} {:<8} {:>6} {:>9} {:>8} {:>9} {:>9} {:>9} {:>11} {:>9}\n";

std::string percent(std::optional<double> fraction) {
  return fraction ? fmt::format("{:.1f}%", 100 * *fraction) : "-";
}

}  // namespace

std::string selftest_caveat(const Description& description) {
  if (description.backend != "cuda") return "";
  std::set<std::string> gpus;
  for (const WorkerInfo& worker : description.workers) gpus.insert(worker.uuid);
  if (gpus.size() == description.workers.size()) return "";
  return "Workers share a GPU, so the times are no multi-GPU measurement.";
}

std::string selftest_links(const std::vector<LinkTrial>& links) {
  if (links.empty()) return "";
  const auto [slowest, fastest] = std::ranges::minmax(links, {}, &LinkTrial::rate);
  return summary_line("links", fmt::format("all {} delivered their bytes unchanged, at {:.3g} to {:.3g} GB/s",
                                           links.size(), slowest.rate / 1e9, fastest.rate / 1e9));
}

std::string selftest_heading(const WorkerRates& rates, const std::string& machine_file) {
  const std::string link = rates.link ? fmt::format(" and {:.3g} GB/s", *rates.link / 1e9) : "";
  const std::string source = machine_file.empty() ? "measured" : "from " + machine_file;
  return summary_line("rates", fmt::format("{:.3g} TFLOP/s in f64{} per worker, {}\n", rates.flops / 1e12,
                                           link, source)) +
         fmt::format(columns, "algorithm", "grid", "check", "checksum", "size", "math", "seconds",
                     "predicted", "link use", "predicted", "efficiency", "predicted");
}

std::string selftest_row(const AlgorithmTrial& trial) {
  if (trial.skipped)
    return fmt::format("{:<12} {:>8}  skipped: needs two workers\n", name(trial.algorithm), "-");
  const Outcome& timed = trial.timed;
  const auto seconds = [](const Pace& pace) { return fmt::format("{:.3g}", pace.seconds); };
  return fmt::format(columns, name(trial.algorithm), to_string(timed.grid),
                     trial.check_ok() ? "ok" : "FAILED", trial.checksum_ok() ? "ok" : "WRONG", timed.shape.m,
                     timed.moduli > 0 ? fmt::format("{} moduli", timed.moduli) : timed.math,
                     seconds(trial.measured), seconds(trial.predicted), percent(trial.measured.link_use),
                     percent(trial.predicted.link_use), percent(trial.measured.efficiency),
                     percent(trial.predicted.efficiency));
}

std::string selftest_footing(const std::vector<AlgorithmTrial>& trials) {
  std::vector<std::string_view> slow;
  for (const AlgorithmTrial& trial : trials) {
    // A product that fails its check stops growing, and may be too small to time.
    if (!trial.skipped && trial.check_ok() && trial.measured.seconds > 2 * trial.predicted.seconds)
      slow.push_back(name(trial.algorithm));
  }
  if (slow.empty()) return "\n";
  return '\n' +
         summary_line("hint", fmt::format("{} took over twice the predicted time.", fmt::join(slow, ", "))) +
         summary_line(
             "", "Other jobs may share the nodes. `gridgemm info` shows each link and each rank's cores.");
}

}  // namespace gridgemm::detail
