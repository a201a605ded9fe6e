#pragma once

#include "files/chain_multiplier.hpp"
#include "files/chain_order.hpp"
#include "files/inputs.hpp"

namespace gridgemm::detail {

/// What multiplying and verifying a chain have in common. All but the getters are collective.
class ChainJob {
 public:
  /// The product of the first and last factors, as FileInputs takes it, and the factors between them. Options
  /// that no chain can have are bad input.
  static FileProduct ends_of(const Communicator& comm, const FileChain& chain);
  static std::span<const ChainFactor> between(const FileChain& chain) {
    return std::span(chain.factors).subspan(1, chain.factors.size() - 2);
  }

  /// Chooses the order, and makes sure that each product can run. `ends` is what the inputs were opened for.
  /// The references must outlive this.
  ChainJob(Context& context, const FileChain& chain, const FileProduct& ends, const FileInputs& inputs,
           const Observer& observer, Spill spill);

  /// The last product of the chain itself, once its operands have been computed. Nothing if a check has
  /// failed.
  std::optional<ChainMultiplier::Step> last_step();

  /// The same for other factors of the same shapes, with no scalars, addend or result.
  std::optional<ChainMultiplier::Step> last_step(const std::vector<Term>& factors, const Choices& choices);

  [[nodiscard]] const std::vector<Term>& factors() const { return factors_; }

  /// As the ChainMultiplier's, with progress.
  std::shared_ptr<Term> multiply(const ChainMultiplier::Step& step);
  Outcome check(const ChainMultiplier::Step& step);

  /// Of the products so far, and then of a check, if there is one.
  [[nodiscard]] ChainOutcome outcome(const std::optional<Outcome>& checked = {}) const;

 private:
  std::optional<ChainMultiplier::Step> step_for(Subchain part, const std::vector<Term>& factors,
                                                const Choices& choices);
  std::shared_ptr<Term> value_of(Subchain part, const std::vector<Term>& factors, const Choices& choices);
  [[nodiscard]] Observer next_observer() const;

  const FileChain& chain_;
  const FileInputs& inputs_;
  const Observer& observer_;
  std::vector<Term> factors_;
  ChainOrder order_;
  ChainMultiplier multiplier_;
};

}  // namespace gridgemm::detail
