#include "verify/screen.hpp"

namespace gridgemm::detail {

kernels::Screen make_screen(Scalar alpha, View a, View b, Scalar beta, const View& old_c, const View& c,
                            std::byte* workspace, double* residual, const Slack& slack) {
  const Tolerance tolerance(c.type, a.cols.count, slack);
  if (alpha == 0.0) a.cols = b.rows = {};
  *residual = HUGE_VAL;  // so that a screen that did not run clears nothing
  return {a,
          b,
          old_c,
          c,
          wide(alpha),
          wide(beta),
          tolerance.suspicious(),
          tolerance.row_limit(),
          tolerance.allowed(1, 0),
          tolerance.norm_weight(),
          1 + slack.normwise / tolerance.allowed(1, 0),
          workspace,
          residual};
}

void start_screen(Device& device, Scalar alpha, const View& a, const View& b, Scalar beta, const View& old_c,
                  const View& c, std::byte* workspace, double* residual, const Slack& slack) {
  device.screen(make_screen(alpha, a, b, beta, old_c, c, workspace, residual, slack));
}

std::optional<Verdict> screened(double residual, Type type, Index k, const Slack& slack) {
  if (!std::isfinite(residual)) return std::nullopt;
  return Verdict{.residual = residual, .tolerance = Tolerance(type, k, slack).bound()};
}

}  // namespace gridgemm::detail
