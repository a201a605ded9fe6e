#pragma once

#include <string>

#include "cli/forecast.hpp"

// What the program tells a person. Each text is whole lines.

namespace gridgemm::detail {

/// The rate of the part of a job on files that this run did; 0 if that took no time.
double tflops(const Outcome& outcome);

/// One line of the summary, with `label` in the margin.
std::string summary_line(std::string_view label, std::string_view text);

/// The back end, the workers in brief, and the context's notes.
std::string summarize_machine(const Description& description);

/// Such as "2 * "; nothing for 1.
std::string scalar_factor(Scalar value);

std::string summarize_inputs(const FileProduct& product, const Outcome& outcome);
std::string summarize_product(const FileProduct& product, const Outcome& outcome);
std::string summarize_plan(const Outcome& outcome);

/// Nothing for a product without communication.
std::string summarize_overlap(const Outcome::Split& split);

/// Times, speed and peak memory; and which math ran, and why, if that is wanted.
std::string summarize_run(const Outcome& outcome, double total_seconds, bool with_math);
std::string summarize_check(const std::optional<Verdict>& verdict);

/// One count in full, or several as a table.
std::string summarize_forecasts(const FileProduct& product, const std::vector<Forecast>& forecasts);

std::string bench_heading(const Benchmark& benchmark);
std::string bench_row(const Shape& shape, const BenchmarkOutcome& result);
std::string bench_row(const Shape& shape, const Error& error);

}  // namespace gridgemm::detail
