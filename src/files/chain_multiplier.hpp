#pragma once

#include "files/chain.hpp"
#include "files/chain_intermediates.hpp"
#include "routines/gemm/planner/planner.hpp"

namespace gridgemm::detail {

/// Takes products whose operands may be earlier results through the driver, one after another.
///
/// The check runs from end to end by induction. Freivalds' test holds each product to the operands that it
/// was given, and an intermediate must have the same fingerprint where it was used as where it was checked.
/// One test of the whole chain would have to allow an error in proportion to |A1||A2||A3|..., which soon
/// exceeds the result itself.
///
/// All but the getters are collective.
class ChainMultiplier {
 public:
  /// alpha * a * b + beta * addend.
  struct Step {
    std::string formula;
    std::shared_ptr<Term> a;
    std::shared_ptr<Term> b;
    Choices choices;
    Scalar alpha = 1;
    Scalar beta = 0;
    std::shared_ptr<Term> addend;  ///< null if beta is 0
    std::shared_ptr<Term> result;  ///< the user's; null for a new intermediate
  };

  /// Something else has `host_bytes` of each rank's cap. `context` and `job` must outlive this.
  ChainMultiplier(Context& context, const FileProduct& job, Spill spill, Index host_bytes);

  /// Throws bad input if no such product from files fits in memory, or suits the choices.
  void require_plan(const Shape& shape, Type type, const Choices& choices) const;

  /// Returns the result, or null if a check has failed.
  std::shared_ptr<Term> multiply(const Step& step, const Observer& observer);

  /// Checks that the step's result, which exists, is its product. It is not among the products().
  Outcome check(const Step& step, const Observer& observer);

  [[nodiscard]] const std::vector<ChainOutcome::Step>& products() const { return products_; }

 private:
  [[nodiscard]] std::vector<Term*> waiting(const Step& step) const;
  void make_room(const Step& step, const Problem& problem);
  [[nodiscard]] Plan plan_for(const Step& step, Problem problem, const Machine& machine) const;
  void place_intermediates(const Step& step, const Plan& plan, const Machine& machine);
  Outcome run(const Step& step, const Term& result, Plan plan, Machine machine, const Observer& observer);
  void check_moves(const Step& step, Verdict& verdict);
  [[nodiscard]] bool overflowed(const Step& step, const Term& result, const Plan& plan);

  Context& context_;
  Team& team_;
  const FileProduct& job_;
  Index host_bytes_;
  Intermediates intermediates_;
  std::vector<ChainOutcome::Step> products_;
};

}  // namespace gridgemm::detail
