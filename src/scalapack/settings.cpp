#include "scalapack/settings.hpp"

#include <sstream>

#include "core/error.hpp"
#include "driver/option_values.hpp"
#include "routines/gemm/arithmetic.hpp"
#include "routines/gemm/limits.hpp"

namespace gridgemm::detail::scalapack {
namespace {

void set_item(Settings& s, const std::string& item) {
  const std::size_t equals = item.find('=');
  if (equals == std::string::npos) throw bad_input("expected KEY=VALUE");
  const std::string value = item.substr(equals + 1);
  switch (parse_word(item.substr(0, equals), {"threshold", "check", "summary", "math", "backend", "transport",
                                              "memory", "host-memory", "tolerance"})) {
    case 0:
      s.threshold = parse_integer(value, 0, 1'000'000'000);
      break;
    case 1:
      s.check = parse_bool(value);
      break;
    case 2:
      s.summary = parse_bool(value);
      break;
    case 3:
      s.choices.math = Math(parse_word(value, {"native", "fast", "reproducible"}));
      break;
    case 4:
      s.options.backend = BackendKind(parse_word(value, {"auto", "cuda", "cpu"}));
      break;
    case 5:
      s.options.transport = TransportKind(parse_word(value, {"auto", "nccl", "mpi"}));
      break;
    case 6:
      s.options.memory = parse_bytes(value);
      break;
    case 7:
      s.options.host_memory = parse_bytes(value);
      break;
    default:
      s.choices.tolerance = parse_real(value, least_tolerance, 1);
  }
}

}  // namespace

bool Settings::insists(const Shape& shape, Type type) const {
  return threshold == 0 || needs_residues(choices, type, shape.k);
}

bool Settings::worth_taking(const Shape& shape, Type type, int ranks) const {
  if (insists(shape, type)) return true;
  const auto m = double(shape.m);
  const auto n = double(shape.n);
  const auto k = double(shape.k);
  const auto side = double(threshold);
  return 3 * m * n * k >= side * (m * n + n * k + m * k) &&
         m * n * k >= std::max(side * side * side * ranks, 1.0);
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
