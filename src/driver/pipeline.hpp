#pragma once

#include "driver/driver.hpp"
#include "routines/gemm/planner/pipelined.hpp"

namespace gridgemm::detail {

/// The fields that are known before the work. `shape` is the whole product's.
Outcome describe_pipelined(const PipelinedPlan& plan, const Shape& shape, const Choices& choices);

/// Takes a product from stores to a store slab by slab, as a PipelinedPlan says. Each slab goes through the
/// driver, and is written only when it has passed its check. All calls but the getter are collective.
class Pipeline {
 public:
  /// `context` must outlive this.
  Pipeline(Context& context, const PipelinedPlan& plan, const Shape& shape, const Choices& choices,
           bool check);

  [[nodiscard]] const Outcome& planned() const { return planned_; }

  /// It stops at a slab that fails its check. The outcome's phases overlap.
  Outcome run(const Product& stored, const Observer& observer);

 private:
  [[nodiscard]] Index first_line(Index number) const;
  [[nodiscard]] Matrix slab_of(const Matrix& stored, const Matrix& buffer, Index number) const;
  Outcome multiply(const Product& slab, const std::function<void()>& meanwhile);

  Context& context_;
  PipelinedPlan plan_;
  Shape shape_;
  bool check_;
  Multiplier multiplier_;
  Outcome planned_;
};

}  // namespace gridgemm::detail
