#pragma once

#include "driver/context.hpp"
#include "model/machine.hpp"

namespace gridgemm::detail {

/// A machine as measured. What a run cannot show keeps a typical figure.
struct Calibration {
  Machine machine;
  bool inside_measured = false;   ///< needs two workers on one node, each with a device of its own
  bool between_measured = false;  ///< needs two nodes
};

/// Times GEMMs, copies and broadcasts on the context's workers, for some seconds. All workers work at once,
/// as they do in a product, and the slowest counts. `file` is not measured. Collective.
Calibration calibrate(Context& context);

}  // namespace gridgemm::detail
