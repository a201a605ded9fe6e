#include "check/tolerance.hpp"

#include "backend/device.hpp"
#include "kernels/check/rules.hpp"

namespace gridgemm::detail {
namespace {

/// What another program's sum in single precision is allowed before its order is looked into.
constexpr Index presumed_depth = 1024;

/// A complex sum has twice the terms. In double precision the check's own sums err as much as the product's.
constexpr double unit_of(Type type) {
  return unit_roundoff(type) * (is_complex(type) ? 2 : 1) * (is_double(type) ? 2 : 1);
}

}  // namespace

// Tensor cores cut their sums rather than round them.
Tolerance::Tolerance(Type type, Index k, const Slack& slack)
    : type_(type),
      slack_(slack),
      k_(double(k)),
      depth_(double(std::min(k, slack.depth > 0   ? slack.depth
                                : is_double(type) ? k
                                                  : presumed_depth))),
      unit_(unit_of(type) * (slack.bits > 0 ? 2 : 1)) {}

// Each factor of a term may lose its last bit: tensor cores may cut an operand to TF32, but we round to BF16.
double Tolerance::shortening() const {
  return slack_.bits == 0 ? 0 : slack_.bits == 8 ? 0x1p-7 * (1 + 0x1p-8) : 0x1p-9 * (1 + 0x1p-10);
}

kernels::Rules Tolerance::rules(Scalar alpha, Scalar beta) const {
  const bool wide_type = is_double(type_);
  // The check's own sums are in double precision, in any order.
  const double own =
      wide_type && depth_ == k_ ? 0 : (k_ + 4) * unit_of(make_type(is_complex(type_), true)) / 2;
  return {.alpha = wide(alpha),
          .beta = wide(beta),
          .of_size = of_size() + (wide_type ? std::min(own, 64 * std::sqrt(k_) * unit_) : own),
          .of_value = shortening(),
          .of_terms = 2 * shortening(),
          .of_norms = 2 * slack_.normwise,
          .underflow = 4 * (k_ + 4) * (wide_type ? DBL_TRUE_MIN : FLT_TRUE_MIN) *
                       std::max(wide(alpha).magnitude(), 1.0) * slack_.largest_divisor,
          .overflow = wide_type ? DBL_MAX : FLT_MAX,
          .skips_tainted = slack_.skips_tainted};
}

// We add rows in double precision. Another program may add them one by one in the type's.
double Tolerance::of_adding(Index rows) const {
  return double(rows + 4) * unit_of(make_type(is_complex(type_), true)) +
         (slack_.depth > 0 ? 2 : 8 + double(rows) / 2) * unit_;
}

kernels::Rules Tolerance::rules_of_sums(Scalar alpha, Scalar beta, Index rows, bool exact_terms) const {
  kernels::Rules result = rules(alpha, beta);
  result.of_size = (exact_terms ? 0 : result.of_size) + shortening() +
                   (double(rows + 4) + k_) * unit_of(make_type(is_complex(type_), true)) +
                   (slack_.depth > 0 ? 0 : std::sqrt(double(rows)) / 4 * unit_);
  result.of_value = of_adding(rows);
  result.underflow *= double(rows + 1);
  return result;
}

// Our entries and the other program's each have their errors.
kernels::Rules Tolerance::rules_of_squares(Scalar alpha, Scalar beta, Index rows) const {
  kernels::Rules result = rules(alpha, beta);
  result.of_size = 2 * result.of_size + shortening();
  result.of_value = of_adding(rows);
  result.underflow *= double(rows + 1);
  return result;
}

// One entry's error counts about 1 / sqrt(columns) in its row's residual. Under a normwise slack, a row's
// size is only good for ranking the rows, so the worst one is always recomputed.
double Tolerance::suspicious(Index columns) const {
  return slack_.normwise > 0 ? 0 : std::max(2 * unit_, of_size() / 2 / std::sqrt(double(columns)));
}

double Tolerance::conspicuous() const {
  return slack_.normwise > 0 ? 8 * of_size() : std::min(8 * std::sqrt(depth_ + 4) * unit_, of_size());
}

double Tolerance::least_size() const { return (is_double(type_) ? DBL_MIN : FLT_MIN) / (depth_ + 4); }

// It is kept far from the subnormals, as arithmetic on those is very slow.
double Tolerance::floor(Scalar alpha) const {
  return std::max((k_ + 4) * (is_double(type_) ? DBL_MIN : FLT_MIN) * std::max(wide(alpha).magnitude(), 1.0),
                  0x1p-960);
}

}  // namespace gridgemm::detail
