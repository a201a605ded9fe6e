#pragma once

#include "routines/gemm/planner/planner.hpp"

namespace gridgemm::detail {

/// The best tiles, blocks, panel and lookahead for the grid and the residences of `lean`, which is a
/// leanest_plan that fits. `workers` counts the idle ones too.
/// The result has `arithmetic`, and leaves room for retune() to give it that of `lean`.
Candidate tune(const Plan& lean, const Arithmetic& arithmetic, bool from_files, int workers,
               const Choices& choices, const Machine& machine);

/// The best blocks, panel and lookahead for a plan whose layouts and chunk are fixed, if any fit.
std::optional<Candidate> retune(Plan plan, const Choices& choices, const Machine& machine);

/// Retunes one plan for whatever arithmetic the data turns out to need, and remembers the answers.
class Retuner {
 public:
  Retuner(const Plan& first, const Choices& choices, const Machine& machine, bool gram = false)
      : first_(first), choices_(choices), machine_(machine), gram_(gram) {}

  [[nodiscard]] const Plan& first() const { return first_; }
  [[nodiscard]] const Choices& choices() const { return choices_; }
  [[nodiscard]] const Machine& machine() const { return machine_; }

  /// For all of k, or for its first part.
  std::optional<Candidate> operator()(const Arithmetic& arithmetic, std::optional<Index> k = std::nullopt);

 private:
  struct Answer {
    Arithmetic arithmetic;
    Index k;
    std::optional<Candidate> candidate;
  };

  Plan first_;
  Choices choices_;
  Machine machine_;
  bool gram_;
  std::vector<Answer> answers_;
};

}  // namespace gridgemm::detail
