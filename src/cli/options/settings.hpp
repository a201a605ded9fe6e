#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/benchmark.hpp"
#include "core/error.hpp"
#include "files/chain.hpp"
#include "files/jobs.hpp"

namespace gridgemm::detail {

enum class Command { multiply, verify, generate, bench, plan, calibrate, info, selftest, ls };

struct OptionSpec;

/// One value that the user gave to one option, still as text.
struct Assignment {
  const OptionSpec* option = nullptr;
  std::string text;
  std::string origin;  ///< for messages: "--tile", or "run.toml:3: tile"
};

/// Runs `work`, and puts `origin` before the message of any error.
auto at_origin(const std::string& origin, const auto& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw bad_input("{}: {}", origin, error.what());
  }
}

/// What only plan takes. It has counts of workers or of nodes, in the user's order.
struct PlanRequest {
  std::vector<int> workers;
  std::vector<int> nodes;
  std::optional<int> workers_per_node;
  bool gram = false;
};

/// What the user asked for.
struct Settings {
  Command command = Command::info;
  std::vector<std::string> arguments;                     ///< the command line
  std::map<std::string, std::vector<std::string>> given;  ///< by key: the text that took effect
  std::string config;
  std::string machine;  ///< the machine file to read, or a shipped machine's name
  std::string report;
  std::string trace;
  double timeout = 600;
  bool quiet = false;

  Options options;
  std::optional<Machine> rates;  ///< from that file
  FileProduct product;           ///< also holds what generate and bench share with multiply, such as the type
  std::vector<std::string> more;  ///< a chain's factors after the product's a and b
  std::vector<Op> ops;            ///< none, or one for each factor
  std::vector<Shape> shapes;
  Extents extents;  ///< to generate
  PlanRequest plan;
  std::uint64_t seed = 0;
  Benchmark timing;  ///< only what bench alone takes, such as its repeats

  [[nodiscard]] FileChain chain() const;
  [[nodiscard]] RandomFile random_file() const;
  [[nodiscard]] Benchmark benchmark(const Shape& shape) const;
};

/// Applies a config file's assignments and the flags, which win, then checks that they make a whole request.
Settings make_settings(Command command, const std::vector<Assignment>& config,
                       const std::vector<Assignment>& flags);

}  // namespace gridgemm::detail
