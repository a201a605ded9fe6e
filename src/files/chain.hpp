#pragma once

#include "driver/context.hpp"
#include "gridgemm/gridgemm.hpp"

// Jobs on a chain of three or more matrices in files; see docs/chains.md. They are collective, as those of
// jobs.hpp are.

namespace gridgemm::detail {

struct ChainFactor {
  std::string name;  ///< FILE[:DATASET]
  Op op = Op::n;
};

/// result = alpha * op(factors[0]) * op(factors[1]) * ... + beta * c.
struct FileChain {
  std::vector<ChainFactor> factors;
  FileProduct options;  ///< its a and b, and their ops, are the first two factors'
};

/// Such as "A2", or "A1^T". `number` counts from 0.
std::string factor_symbol(const FileChain& chain, Index number);

struct ChainOutcome {
  struct Step {
    std::string formula;
    Outcome outcome;
  };

  Outcome whole;      ///< with the last product's shape and plan, and the worst verdict
  std::string order;  ///< such as "A1 * (A2 * A3)"
  double operations_left_to_right = 0;
  std::vector<Step> products;  ///< those that ran, in order
  bool wide_bound = false;     ///< verify had to allow for the rounding of all products, in any order
};

/// `planned` is called once before the work, when the outcome has no products yet. The observer's own is not.
/// When a check fails, the verdict says so and nothing is written.
ChainOutcome multiply_chain(Context& context, const FileChain& chain, const Observer& observer,
                            const std::function<void(const ChainOutcome&)>& planned);

/// Checks a result that exists, for which it computes the intermediates again.
ChainOutcome verify_chain(Context& context, const FileChain& chain, const Observer& observer);

}  // namespace gridgemm::detail
