#pragma once

#include <memory>

#include "routines/gemm/planner/search.hpp"
#include "routines/ozaki/scales.hpp"
#include "runtime/product.hpp"

namespace gridgemm::detail {

/// One run of a plan's schedule for each of some windows of C.
struct Pass {
  Plan plan;
  Scaling scaling;
  std::vector<Share> windows;
  bool adds = false;  ///< to what the pass before it left, in place of beta times the old C
};

/// How a product is computed, once its data has been seen. The first pass is the main one.
struct Passes {
  std::vector<Pass> all;
  std::string reason;
  int count = 1;  ///< of products of residues
  double fallback_fraction = 0;
  Index selection_memory = 0;  ///< the footprint on the device of the moduli selector's own product
  Index selection_bytes_received = 0;

  // The scalings refer to these.
  std::unique_ptr<Scales> scales;
  std::vector<std::uint8_t> skipped;
};

/// All of C by this plan, which does not multiply residues.
Passes single_pass(const Plan& plan, std::string reason = "");

/// Runs the moduli selector over a product whose first plan multiplies residues. Collective; needs staging.
Passes choose_passes(Team& team, Retuner& plans, const Product& product, bool gram);

}  // namespace gridgemm::detail
