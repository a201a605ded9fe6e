#pragma once

#include "engine/product.hpp"
#include "engine/team.hpp"
#include "gridgemm/outcome.hpp"
#include "verify/tolerance.hpp"

namespace gridgemm::detail {

/// Checks in O(n^2), and in double precision, that product.c is the product. `old_c` still holds C's old
/// values. The operands may have any layouts and residences. Collective; needs staging.
///
/// A random vector x finds the row in which C x differs most from alpha A (B x) + beta C0 x, relative to that
/// row's size in |A||B|. If that is more than a few roundings, or a row has NaN or infinity that the inputs
/// do not account for, the row is recomputed, and each of its entries is held to the bound on rounding error.
/// So a failure always names an entry that is wrong. The verdict is ok if and only if its residual is within
/// its tolerance.
Verdict check_product(Team& team, const Product& product, const Slack& slack = {},
                      const Progress& progress = {});

}  // namespace gridgemm::detail
