#pragma once

#include "routines/gemm/local_product.hpp"

namespace gridgemm::detail {

/// For a plan whose panels become planes of bytes. It carries C's sums as integers through all steps and
/// layers. Those have no order, so the result's bits depend on `product.scaling` and on nothing in the plan.
///
/// A product of residues rebuilds each entry once. A product of magnitudes leaves C alone, and adds each
/// entry to the kernels::BlockNeeds at the start of the moduli selector's records in scratch.
std::unique_ptr<LocalProduct> make_plane_product(Team& team, Worker& worker, const Plan& plan,
                                                 const Product& product);

}  // namespace gridgemm::detail
