#pragma once

#include <optional>
#include <string>

#include "bench/selftest.hpp"
#include "cli/forecast.hpp"

namespace gridgemm::detail {

/// What one report, or one line of bench's, tells beyond the settings and the machine.
struct Record {
  std::optional<Outcome> outcome;  ///< absent when no product was asked for
  std::optional<Timing> ours;
  std::optional<Timing> baseline;
  std::string error;  ///< why the product could not run; the outcome then has only its shape and type
  double total_seconds = 0;
  std::vector<LinkTrial> links;      ///< that info or selftest tried
  std::optional<WorkerRates> rates;  ///< of a self-test that got past its links
  std::vector<AlgorithmTrial> algorithms;
  std::optional<ChainOutcome> chain;  ///< whose whole is the outcome
};

/// JSON that ends in a line break; from bench, a single line.
std::string format_report(const Settings& settings, const Description& description, const Record& record);

/// The same fields, filled with predictions, and those that only plan has. They are the first feasible
/// count's, and a list has all the counts in brief.
std::string format_report(const Settings& settings, const std::vector<Forecast>& forecasts);

/// Throws bad input if the report or the trace cannot be written or would replace one of the job's files.
/// Changes nothing.
void check_report_paths(const Settings& settings);

}  // namespace gridgemm::detail
