#pragma once

#include "backend/device.hpp"
#include "gridgemm/outcome.hpp"
#include "verify/tolerance.hpp"

// The host's part in kernels/screen.hpp.

namespace gridgemm::detail {

/// Adds the screen of c = alpha * a * b + beta * old_c to the device's compute queue. `c` is not empty, and
/// has fewer than 2^32 rows. `workspace` has kernels::screen_bytes(), and `residual` is pinned. Of the slack,
/// only the normwise part counts.
void start_screen(Device& device, Scalar alpha, const View& a, const View& b, Scalar beta, const View& old_c,
                  const View& c, std::byte* workspace, double* residual, const Slack& slack = {});

/// What that gives the device.
kernels::Screen make_screen(Scalar alpha, View a, View b, Scalar beta, const View& old_c, const View& c,
                            std::byte* workspace, double* residual, const Slack& slack = {});

/// Once that has run: the verdict, if it cleared the result.
std::optional<Verdict> screened(double residual, Type type, Index k, const Slack& slack = {});

}  // namespace gridgemm::detail
