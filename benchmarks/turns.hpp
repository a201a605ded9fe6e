#pragma once

#include <cmath>
#include <limits>
#include <map>

#include "benchmarks/batch_kernels.hpp"
#include "benchmarks/on_gpu.hpp"
#include "benchmarks/timing.hpp"
#include "core/clock.hpp"
#include "gridgemm/gridgemm.hpp"

// How bench_batches times a case, and compares the results. batches.py reads the report.

namespace gridgemm::benchmarks {

using Json = nlohmann::ordered_json;
using Ours = std::function<Outcome(const GemmOptions&)>;

struct Setting {
  Order order = Order::row_major;
  Index shrink = 1;
  double seconds = 1;

  [[nodiscard]] bool by_rows() const { return order == Order::row_major; }
  [[nodiscard]] Index extent(Index full) const { return std::max<Index>(full / shrink, 1); }
};

struct Baseline {
  std::string name;
  std::function<void()> start;
  int passes = 1;  ///< in a row, among which its time is divided
};

inline Index free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  return Index(free);
}

/// The medians of ours, with the check and without, and of each baseline; and our workspace, with the check.
inline Json time_in_turns(const Setting& setting, const Ours& ours, const std::vector<Baseline>& baselines) {
  const auto time_ours = [&](bool checked) {
    const detail::Stopwatch watch;
    ours({.math = Math::native, .check = checked});
    return watch.seconds();
  };
  const auto time_baseline = [](const Baseline& baseline) {
    const detail::Stopwatch watch;
    for (int pass = 0; pass < baseline.passes; ++pass) baseline.start();
    finish();
    return watch.seconds() / baseline.passes;
  };

  for (const Baseline& baseline : baselines) time_baseline(baseline);
  const Index free_before = free_bytes();
  const Index unchecked_peak = ours({.math = Math::native, .check = false}).memory.peak;
  const Index peak = std::max(unchecked_peak, ours({.math = Math::native}).memory.peak);

  std::vector<double> unchecked;
  std::vector<double> checked;
  std::map<std::string, std::vector<double>> theirs;
  for (const detail::Stopwatch all; all.seconds() < setting.seconds || checked.size() < 5;) {
    for (const Baseline& baseline : baselines) theirs[baseline.name].push_back(time_baseline(baseline));
    unchecked.push_back(time_ours(false));
    checked.push_back(time_ours(true));
  }
  Json report = {{"seconds", median(unchecked)}, {"checked_seconds", median(checked)}};
  for (const auto& [name, seconds] : theirs)
    report["baselines"][name] = {{"seconds", median(seconds)},
                                 {"ratio", median(seconds) / median(unchecked)}};
  report["rounds"] = checked.size();
  // The first misses what cuBLAS and the driver take for us; the second, what is freed before a call returns.
  report["workspace"] = {{"counted", peak}, {"taken_from_device", free_before - free_bytes()}};
  return report;
}

/// Also holds `result` to `expected`, which a baseline writes. Each of their elements is a sum of `terms`.
template <class Real>
Json compare(const Setting& setting, const Ours& ours, const std::vector<Baseline>& baselines,
             const DeviceArray<Real>& result, const DeviceArray<Real>& expected, Index terms) {
  Json report = time_in_turns(setting, ours, baselines);
  check(cudaMemset(result.data(), 0xff, result.bytes()));  // NaN, which only the unchecked call can replace
  finish();
  ours({.math = Math::native, .check = false});

  const DeviceArray<double> on_device(std::vector<double>(2));
  find_largest(result.data(), expected.data(), result.size(), on_device.data());
  finish();
  const std::vector<double> largest = on_device.on_host();
  const double difference = largest[0] / largest[1];
  const double tolerance = 4 * std::sqrt(double(terms)) * std::numeric_limits<Real>::epsilon();
  report.update(
      {{"difference", difference}, {"tolerance", tolerance}, {"verified", difference <= tolerance}});
  return report;
}

}  // namespace gridgemm::benchmarks
