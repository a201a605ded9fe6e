#pragma once

#include "routines/gemm/plan.hpp"
#include "routines/gemm/tasks.hpp"
#include "runtime/product.hpp"
#include "runtime/team.hpp"

namespace gridgemm::detail {

PartialSums partial_sums_of(const Plan& plan, bool on_host);

/// The most roundings that a term of the plan's product takes on its way into C, if so many are added there.
Index summation_depth(const Plan& plan, bool on_host, Index products = 1);

/// One worker's arithmetic: what the tasks that compute do under the plan's Method. This one calls the
/// vendor's GEMM on the panels as they are.
class LocalProduct {
 public:
  LocalProduct(Team& team, Worker& worker, const Plan& plan, const Product& product)
      : team_(team),
        worker_(worker),
        plan_(plan),
        product_(product),
        partial_sums_(partial_sums_of(plan, worker.device().is_host())) {}
  virtual ~LocalProduct() = default;

  /// The three arguments must outlive the result.
  static std::unique_ptr<LocalProduct> make(Team& team, Worker& worker, const Plan& plan,
                                            const Product& product);

  void pack(Queue queue, const Move& move);
  virtual void convert(const Convert& task);
  virtual void multiply(const Multiply& task);
  virtual void gather(const Move& move);
  virtual void finish(const Move& move);

  /// What layers add up.
  [[nodiscard]] virtual Word word() const { return is_double(plan_.type) ? Word::f64 : Word::f32; }

 protected:
  [[nodiscard]] const Matrix& matrix(BufferId buffer) const;
  [[nodiscard]] View view(const Block& block) const;

  /// Of a converted panel, whose lines are its rows for A and its columns for B.
  [[nodiscard]] kernels::Planes planes(const Block& block) const;

  Team& team_;
  Worker& worker_;
  const Plan& plan_;
  const Product& product_;

 private:
  PartialSums partial_sums_;
};

}  // namespace gridgemm::detail
