#pragma once

#include "check/freivalds.hpp"
#include "runtime/product.hpp"
#include "runtime/team.hpp"

namespace gridgemm::detail {

/// Freivalds' test that product.c is the product, on all of a team's workers. `old_c` still holds C's old
/// values. The operands may have any layouts and residences. Collective; needs staging.
class ProductCheck {
 public:
  ProductCheck(Team& team, Product product);
  ~ProductCheck();

  /// After Team::start of a product that will take about that long and does not use the staging: runs the
  /// half that needs no C beside it, if its operands are on GPUs.
  void start_beside(const Slack& slack, double seconds);

  /// When the product is finished.
  Verdict verdict(const Slack& slack, const Progress& progress = {});

 private:
  class TeamSite;
  Team& team_;
  std::unique_ptr<TeamSite> site_;
  std::optional<Freivalds> test_;
};

inline Verdict check_product(Team& team, const Product& product, const Slack& slack = {},
                             const Progress& progress = {}) {
  return ProductCheck(team, product).verdict(slack, progress);
}

}  // namespace gridgemm::detail
