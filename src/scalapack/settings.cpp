#include "scalapack/settings.hpp"

#include <sstream>

#include "core/error.hpp"
#include "core/option_values.hpp"
#include "routines/gemm/arithmetic.hpp"
#include "routines/gemm/limits.hpp"

namespace gridgemm::detail::scalapack {
namespace {

using Text = const std::string&;

constexpr std::array keys{"threshold", "check",  "summary",     "math",     "backend",
                          "transport", "memory", "host-memory", "tolerance"};

constexpr std::array<void (*)(Settings&, Text), keys.size()> setters{
    [](Settings& s, Text text) { s.threshold = parse_integer(text, 0, 1'000'000'000); },
    [](Settings& s, Text text) { s.check = parse_bool(text); },
    [](Settings& s, Text text) { s.summary = parse_bool(text); },
    // The last two kinds of math are for one type, and a program may multiply any.
    [](Settings& s, Text text) {
      s.choices.math = Math(parse_word(text, {names(Math{}).data(), 3}));
    },
    [](Settings& s, Text text) { s.options.backend = parse_name<BackendKind>(text); },
    [](Settings& s, Text text) { s.options.transport = parse_name<TransportKind>(text); },
    [](Settings& s, Text text) { s.options.memory = parse_bytes(text); },
    [](Settings& s, Text text) { s.options.host_memory = parse_bytes(text); },
    [](Settings& s, Text text) { s.choices.tolerance = parse_real(text, least_tolerance, 1); }};

void set_item(Settings& settings, Text item) {
  const std::size_t equals = item.find('=');
  if (equals == std::string::npos) throw bad_input("expected KEY=VALUE");
  setters.at(parse_word(item.substr(0, equals), keys))(settings, item.substr(equals + 1));
}

}  // namespace

bool Settings::insists(const Shape& shape, Type type) const {
  return threshold == 0 || needs_residues(choices, type, shape.k);
}

const char* Settings::too_little(Level3 routine, const Shape& shape, int ranks) const {
  const auto m = double(shape.m);
  const auto n = double(shape.n);
  const auto k = double(shape.k);
  // The other routines also copy their triangles or their results, so they pay only later.
  const auto side = double(threshold) * (routine == Level3::gemm ? 1 : 4);
  if (m * n * k < std::max(side * side * side * ranks, 1.0)) return "too small for the threshold";
  return 3 * m * n * k < side * (m * n + n * k + m * k) ? "too thin for the threshold" : nullptr;
}

Settings parse_settings(std::string_view text) {
  Settings settings;
  std::istringstream items{std::string(text)};
  for (std::string item; std::getline(items >> std::ws, item, ',');) {
    try {
      set_item(settings, item);
    } catch (const Error& error) {
      throw bad_input("GRIDGEMM_OPTIONS: {}: {}", item, error.what());
    }
  }
  try {
    validate_math(settings.choices, {}, Type::f64);
  } catch (const Error& error) {
    throw bad_input("GRIDGEMM_OPTIONS: {}", error.what());
  }
  return settings;
}

}  // namespace gridgemm::detail::scalapack
