#pragma once

#include "engine/local_product.hpp"

namespace gridgemm::detail {

/// Splits panels into residues, carries C's residues through all steps and layers, and rebuilds each entry
/// once. Integer sums have no order, so the result's bits depend on `product.scaling` and on nothing in the
/// plan.
std::unique_ptr<LocalProduct> make_residue_product(Team& team, Worker& worker, const Plan& plan,
                                                   const Product& product);

}  // namespace gridgemm::detail
