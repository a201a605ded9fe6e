#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/level3.hpp"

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

inline CLI::Option* add_routine_option(CLI::App& app, detail::Level3& routine) {
  using enum detail::Level3;
  const std::map<std::string, detail::Level3> real{
      {"syrk", syrk}, {"syr2k", syr2k}, {"symm", symm}, {"trmm", trmm}, {"trsm", trsm}};
  return app.add_option("--routine", routine, "In place of GEMM")->transform(CLI::CheckedTransformer(real));
}

inline void require_square(detail::Level3 routine, const Shape& shape) {
  if (routine != detail::Level3::gemm && (shape.m != shape.n || shape.k != shape.n))
    throw detail::bad_input("--routine needs m = n = k");
}

/// The seconds that each run of one real product took.
struct Times {
  std::vector<double> ours;
  std::vector<double> baseline;
};

/// What `Peer` in comparisons.py reads.
inline nlohmann::json peer_report(const Shape& shape, const Times& times, Index block, bool verified,
                                  const std::string& model, detail::Level3 routine = detail::Level3::gemm) {
  const double teraflops = flops(routine, shape, Type::f64) / 1e12;
  return {{"tflops", teraflops / median(times.ours)},
          {"baseline_tflops", teraflops / median(times.baseline)},
          {"block", block},
          {"verified", verified},
          {"hardware", {{"workers", {{{"model", model}}}}}}};
}

}  // namespace gridgemm::benchmarks
