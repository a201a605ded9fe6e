#include "core/text.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>

namespace gridgemm::detail {

const char* version() { return GRIDGEMM_VERSION; }

std::string format_bytes(Index bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto value = double(bytes);
  std::size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  const double steps = value < 10 ? 100 : 10;
  return fmt::format("{:g} {}", std::ceil(value * steps) / steps, units.at(unit));
}

}  // namespace gridgemm::detail
