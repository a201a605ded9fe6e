#include "cli/output/chain_summary.hpp"

#include "cli/output/summary.hpp"
#include "core/option_values.hpp"

namespace gridgemm::detail {

std::string summarize_chain(const FileChain& chain, const ChainOutcome& outcome) {
  const FileProduct& options = chain.options;
  const Outcome& whole = outcome.whole;
  std::string formula = scalar_factor(options.alpha) + factor_symbol(chain, 0);
  for (Index i = 1; i < std::ssize(chain.factors); ++i) formula.append(" * ").append(factor_symbol(chain, i));
  if (!options.c.empty()) formula += fmt::format(" + {}C", scalar_factor(options.beta));
  return summarize_inputs(options, whole) +
         summary_line("chain", fmt::format("{} in {}, m = {}, n = {}", formula, name(whole.type),
                                           whole.shape.m, whole.shape.n)) +
         summary_line("order",
                      fmt::format("{}: {:.3g} operations, against {:.3g} from left to right", outcome.order,
                                  whole.operations, outcome.operations_left_to_right));
}

std::string summarize_products(const ChainOutcome& outcome) {
  std::string text;
  for (const auto& [formula, product] : outcome.products) {
    const auto& [a, b, c] = product.residence;
    text += summary_line("product", fmt::format("{}: {}, {} on a {} grid, from {} and {} to {}, {:.3f} s",
                                                formula, to_string(product.shape), product.algorithm,
                                                to_string(product.grid), a, b, c, sum(product.seconds)));
  }
  return text;
}

std::string summarize_bound(const ChainOutcome& outcome) {
  if (!outcome.wide_bound || !outcome.whole.verdict.value().ok) return "";
  return summary_line("note",
                      "The result differs from ours by more than the last product's rounding, but by no more "
                      "than the rounding of the whole chain can explain.");
}

}  // namespace gridgemm::detail
