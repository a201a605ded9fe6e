#pragma once

#include "files/chain.hpp"

// What the program tells a person of a chain, beyond summary.hpp.

namespace gridgemm::detail {

/// The inputs, the formula, and the order of the products.
std::string summarize_chain(const FileChain& chain, const ChainOutcome& outcome);

/// A line for each product that ran.
std::string summarize_products(const ChainOutcome& outcome);

/// Nothing, unless verify had to use the wide bound.
std::string summarize_bound(const ChainOutcome& outcome);

}  // namespace gridgemm::detail
