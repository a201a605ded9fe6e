#include "check/drift.hpp"

#include <bit>

namespace gridgemm::detail {
namespace {

/// One real sum of products.
class Replay {
 public:
  Replay(Index terms, int bits) : stride_(ceil_div(terms, 64)), bits_(bits) {}

  void add(double x, double y) {
    exact_ += x * y;
    partial_sum_ = float(partial_sum_ + x * y);
    // The running sum's errors can cancel where those of another order do not, so their changes are added up.
    if (++count_ % stride_ == 0) variation_ += std::abs(error() - std::exchange(last_error_, error()));
    if (bits_ == 0) return;
    partials_ += std::abs(exact_);
    rounded_ += shortened(x, true) * shortened(y, true) - x * y;
    cut_ += shortened(x, false) * shortened(y, false) - x * y;
  }

  [[nodiscard]] double of_partial_sum() const { return 2 * (variation_ + std::abs(error() - last_error_)); }

  /// Tensor cores also cut each sum of a few terms.
  [[nodiscard]] double of_cutting() const { return partials_ * unit_roundoff(Type::f32) / 2; }
  [[nodiscard]] double of_shortening() const { return 2 * std::max(std::abs(rounded_), std::abs(cut_)); }

 private:
  [[nodiscard]] double error() const { return partial_sum_ - exact_; }

  [[nodiscard]] double shortened(double x, bool to_nearest) const {
    const std::uint64_t last = std::uint64_t{1} << (53 - bits_);
    auto word = std::bit_cast<std::uint64_t>(x);
    if (to_nearest) word += last / 2 - ((word & last) == 0 ? 1 : 0);
    return std::bit_cast<double>(word & ~(last - 1));
  }

  Index stride_;
  int bits_;
  Index count_ = 0;
  double exact_ = 0;
  float partial_sum_ = 0;
  double last_error_ = 0;
  double variation_ = 0;
  double partials_ = 0;
  double rounded_ = 0;
  double cut_ = 0;
};

}  // namespace

double drift_of(Vectors& vectors, const kernels::Suspect& row, Index column, const Slack& slack,
                Index longest_k) {
  const Claim& claim = vectors.claim();
  if (!claim.has(Role::b)) return 0;
  const kernels::Suspect first{row.page, 0};
  const kernels::Suspect of_b{row.page, column};
  ChosenLines row_of_a(vectors, {&row, 1});
  ChosenLines weights(vectors, {&first, 1});
  ChosenLines column_of_b(vectors, {&of_b, 1}, true);

  const bool complex = is_complex(claim.type);
  Replay re(claim.shape.k * (complex ? 2 : 1), slack.bits);
  Replay im = re;
  const Stretches along(claim.shape.k, longest_k);
  for (Index i = 0; i < along.count(); ++i) {
    const auto entries = [&](ChosenLines& line, Role role, const Ownership& whole) {
      const Index used = vectors.used();
      Sums sums = line.fetch(role, along(whole, i), longest_k);
      vectors.free_from(used);
      return vectors.gather(sums, Vectors::hull(sums.where));
    };
    const auto a = entries(row_of_a, Role::a, vectors.cols(Role::a));
    const auto b = entries(column_of_b, Role::b, vectors.rows(Role::b));
    const auto w =
        claim.has(Role::inner) ? entries(weights, Role::inner, vectors.cols(Role::inner)) : decltype(a)();
    for (std::size_t l = 0; l < a.size(); ++l) {
      const kernels::Wide x = w.empty() ? a[l].value : a[l].value.times(w[l].value);
      const kernels::Wide& y = b[l].value;
      re.add(x.re, y.re);
      if (!complex) continue;
      re.add(-x.im, y.im);
      im.add(x.re, y.im);
      im.add(x.im, y.re);
    }
  }
  const double of_order = slack.depth > 0 ? 0 : re.of_partial_sum() + im.of_partial_sum() + re.of_cutting();
  const double drift = of_order + re.of_shortening();
  return std::isfinite(drift) ? drift : 0;
}

}  // namespace gridgemm::detail
