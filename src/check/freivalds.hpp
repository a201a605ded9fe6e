#pragma once

#include <memory>

#include "check/site.hpp"
#include "check/tolerance.hpp"
#include "gridgemm/outcome.hpp"

namespace gridgemm::detail {

/// A verdict, with the page of its fault.
struct Finding {
  Verdict verdict;
  Index page = 0;
};

/// Adds a part's verdict to that of the whole.
void keep_worse(Verdict& whole, const Verdict& part);

/// Freivalds' test of a claim, in O(n^2) and in double precision. Products, batches and small calls all use
/// it.
///
/// For a random vector x, each row has the residual C x - (alpha A (B x) + beta C0 x), relative to its size
/// in |A||B|. A row where that is more than rounding noise is recomputed, and each of its entries is held to
/// the bound on rounding error. So a failure always names an entry that is wrong. A verdict is ok if and only
/// if its residual is within its tolerance.
///
/// All calls are collective over the site.
class Freivalds {
 public:
  /// `site` must outlive this. The claim's C is not empty.
  Freivalds(Site& site, const Claim& claim);
  ~Freivalds();

  /// Issues the half that needs no C, to run beside a product that will take about that long, or as fast
  /// as it can if that is 0. It is optional, and does nothing if the product is too short to hide that half.
  /// Of the slack, only the normwise part counts.
  void expect(const Slack& slack, double seconds);

  /// Once C is there, or is ahead in the queue: issues as much as it can without waiting.
  void start(const Slack& slack);
  Finding finish(const std::function<void(double)>& progress = {});

 private:
  class Test;
  std::unique_ptr<Test> test_;
};

}  // namespace gridgemm::detail
