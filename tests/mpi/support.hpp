#pragma once

#include <functional>
#include <vector>

#include "driver/context.hpp"
#include "gridgemm/outcome.hpp"
#include "routines/gemm/run.hpp"

namespace gridgemm::detail {

Options test_options();
Context& test_context();
inline Team& test_team() { return test_context().team(); }

/// A whole matrix on every rank, for references that share nothing with the engine.
struct Dense {
  Index rows = 0;
  Index cols = 0;
  std::vector<Scalar> values;

  Dense(Index row_count, Index col_count, const std::function<Scalar(Index, Index)>& entry);
  Dense(std::initializer_list<std::initializer_list<Scalar>> lines);

  Scalar& operator()(Index i, Index j) { return values[i * cols + j]; }
  Scalar operator()(Index i, Index j) const { return values[i * cols + j]; }
  bool operator==(const Dense&) const = default;
};

inline Dense filled(Index rows, Index cols, Scalar value) {
  return {rows, cols, [&](Index, Index) { return value; }};
}

inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double inf = std::numeric_limits<double>::infinity();

std::ostream& operator<<(std::ostream& out, const Dense& matrix);

/// The nearest value of that type.
Scalar rounded(Scalar value, Type type);

/// alpha * a * b + beta * c by three loops, in long double.
Dense reference(Scalar alpha, const Dense& a, const Dense& b, Scalar beta, const Dense& c);

/// A matrix with these values, as `operand` describes it. Host memory stands in for a file. Needs staging.
Matrix scatter(const Dense& values, const Operand& operand, Type type);
Dense gather(const Matrix& matrix);

/// Scatters, runs the plan, and gathers.
Dense multiply(const Plan& plan, Scalar alpha, const Dense& a, const Dense& b, Scalar beta, const Dense& c,
               Index* received = nullptr);

/// The same through a Multiplier, which plans under these choices and caps. The check must pass.
struct Trial {
  Choices choices;
  Index memory = GiB;             ///< both caps
  std::array<Operand, 3> stored;  ///< orders and conjugation
  Scalar alpha = 1;
  Scalar beta = 0;
  Outcome outcome;  ///< set by the call

  Dense operator()(Type type, const Dense& a, const Dense& b, const Dense& c);
  Dense operator()(Type type, const Dense& a, const Dense& b);
};

/// What the planner chooses for all the test's workers, with the operands on the devices.
Plan plan_on_all_workers(const Shape& shape, Type type);

}  // namespace gridgemm::detail
