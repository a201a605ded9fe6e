#pragma once

#include <utility>
#include <vector>

#include "check/tolerance.hpp"
#include "gridgemm/outcome.hpp"
#include "routines/gemm/planner/search.hpp"
#include "routines/gemm/run.hpp"

namespace gridgemm::detail {

struct Passes;

/// Runs products of one problem under the user's choice of math. The layouts are planned before the data is
/// seen. How many moduli it needs, and so the blocks and panels, are chosen at each run.
class Multiplier {
 public:
  /// Plans. Collective, and throws on all ranks. `team` must outlive this.
  Multiplier(Team& team, const Machine& machine, const Problem& problem, const Choices& choices);

  /// Starts from a plan that has been made.
  Multiplier(Team& team, const Machine& machine, const Plan& plan, const Choices& choices, bool gram = false);

  /// The operands must lie as this says. If it multiplies residues, each run may use others.
  [[nodiscard]] const Plan& plan() const { return plans_.first(); }

  [[nodiscard]] const Choices& choices() const { return plans_.choices(); }
  [[nodiscard]] const Machine& machine() const { return plans_.machine(); }

  /// Whether a run starts with the moduli selector, and so takes its scratch only then.
  [[nodiscard]] bool selects_moduli() const { return plan().arithmetic.method == Method::residues; }

  /// Under fast math: runs the vendor's GEMM from now on, and reports that reason. Collective.
  void keep_native(const std::string& reason);

  /// Allocates and connects what does not depend on the data. Collective.
  void prepare();

  /// Gives the windows of C to compute, one after another, and hears thereby that the last is finished. Those
  /// of a Gram product are whole rows, from the top.
  using Windows = std::function<std::optional<Share>(const Plan&)>;

  /// All of C, unless there are `windows`. Collective.
  void run(const Product& product, const Progress& progress = {}, const Windows& windows = {});

  /// The same, but it may leave the waiting to Team::finish. A Gram product waits, and so does the moduli
  /// selector. `fill_old_c`, which no Gram product has, is called once nothing can refuse the product.
  void start(const Product& product, const std::function<void()>& fill_old_c = {});

  /// The plan; and after a run, what ran and this rank's `bytes_received`.
  [[nodiscard]] const Outcome& outcome() const { return outcome_; }

  /// What the check must allow the last run.
  [[nodiscard]] Slack slack() const;

 private:
  Passes passes_for(const Product& product);
  void start_window(const Share& window, Product product, const Passes& passes, const Progress& progress);
  void run_window(const Share& window, const Product& product, const Passes& passes,
                  const Progress& progress);
  void run_gram(const Runs& rows, const Product& product, const Passes& passes, const Progress& progress);
  void describe(const Plan& running);

  Team& team_;
  Retuner plans_;
  std::optional<Plan> out_of_core_;  ///< runs in place of plan(); see out_of_core_plan
  bool gram_ = false;
  Index depth_ = 0;  ///< of the last run; see Slack
  Outcome outcome_;
};

/// What the check must allow a result of that math from another run.
Slack slack_of(const Choices& choices, Type type, Index k);

}  // namespace gridgemm::detail
