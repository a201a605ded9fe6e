#pragma once

#include <string_view>

#include "core/level3.hpp"
#include "gridgemm/gridgemm.hpp"
#include "routines/gemm/choices.hpp"

namespace gridgemm::detail::scalapack {

/// What GRIDGEMM_OPTIONS says. It must be the same on all ranks.
struct Settings {
  Options options{.one_worker = true};
  Choices choices;
  Index threshold = 256;
  bool check = true;
  bool summary = false;

  /// Whether the next library may not take this call.
  [[nodiscard]] bool insists(const Shape& shape, Type type) const;

  /// Why the next library would be quicker; null if it would not. A thin product does too little with each
  /// element to pay for moving it, and a small one spread over many ranks is all latency.
  [[nodiscard]] const char* too_little(Level3 routine, const Shape& shape, int ranks) const;
};

/// From KEY=VALUE items, separated by commas. Throws bad input.
Settings parse_settings(std::string_view text);

}  // namespace gridgemm::detail::scalapack
