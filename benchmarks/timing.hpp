#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "gridgemm/types.hpp"

// What the programs that time us against another library have in common.

namespace gridgemm::benchmarks {

inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

inline void add_shape_option(CLI::App& app, Shape& shape) {
  const auto set = [&shape](const std::array<Index, 3>& given) { shape = {given[0], given[1], given[2]}; };
  app.add_option_function<std::array<Index, 3>>("--shape", set, "MxNxK")
      ->delimiter('x')
      ->check(CLI::PositiveNumber)
      ->required();
}

/// The seconds that each run of one real product took.
struct Times {
  std::vector<double> ours;
  std::vector<double> baseline;
};

/// What `Peer` in comparisons.py reads.
inline nlohmann::json peer_report(const Shape& shape, const Times& times, Index block, bool verified,
                                  const std::string& model) {
  const double teraflops = 2e-12 * double(shape.m) * double(shape.n) * double(shape.k);
  return {{"tflops", teraflops / median(times.ours)},
          {"baseline_tflops", teraflops / median(times.baseline)},
          {"block", block},
          {"verified", verified},
          {"hardware", {{"workers", {{{"model", model}}}}}}};
}

}  // namespace gridgemm::benchmarks
