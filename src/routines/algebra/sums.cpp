#include "routines/algebra/sums.hpp"

#include <array>

#include "runtime/row_scan.hpp"

namespace gridgemm::detail {
namespace {

using kernels::RowStatistics;
using kernels::RowSum;
using Summand = RowSum::Term;
__extension__ using Int128 = __int128;

/// The top exponent of the smallest double, which also serves a row of zeros.
constexpr int lowest_top = -1073;

/// Any number of RowSums with one reference.
class Total {
 public:
  void add(const RowSum& sum) {
    for (std::size_t i = 0; i < digits_.size(); ++i) digits_[i] += std::int64_t(sum.digits[i]);
    nonfinite_ |= sum.nonfinite;
  }

  /// Times 2^top.
  [[nodiscard]] Scalar value(int top) const { return {part(0, top), part(1, top)}; }

 private:
  [[nodiscard]] double part(std::size_t which, int top) const {
    const unsigned met = nonfinite_ >> 2 * which & (RowSum::plus_infinity | RowSum::minus_infinity);
    if (met == RowSum::plus_infinity) return HUGE_VAL;
    if (met == RowSum::minus_infinity) return -HUGE_VAL;
    if (met != 0) return std::numeric_limits<double>::quiet_NaN();

    static_assert(RowSum::limbs == 3);
    constexpr int bits = RowSum::limb_bits;
    constexpr Int128 base = Int128{1} << bits;
    const Int128* const digit = &digits_[which * RowSum::limbs];
    const Int128 high = digit[0] * base + digit[1] + (digit[2] >> bits);
    const Int128 low = digit[2] & (base - 1);
    if (-base * base < high && high < base * base)
      return std::ldexp(double(high * base + low), top - 3 * bits);
    // So far below the last place, it only matters to the rounding whether there is anything.
    return std::ldexp(double(high | Int128{low != 0 ? 1 : 0}), top - 2 * bits);
  }

  std::array<Int128, std::size_t{2} * RowSum::limbs> digits_{};
  unsigned nonfinite_ = 0;
};

int reference_of(int top, Summand summand) {
  return kernels::same_bits<int>(RowSum::Reference{std::int16_t(top), summand});
}

/// For each row, the least power of two that all its finite parts are below.
std::vector<int> row_tops(Team& team, const Matrix& matrix) {
  std::vector<int> tops(matrix.rows(), lowest_top);
  scan_in_blocks<RowStatistics>(
      team, matrix, [](Index /*row*/) { return 0; },
      [&](Index row, const RowStatistics& found) { tops[row] = std::max(tops[row], found.top()); });
  return tops;
}

std::vector<Scalar> row_totals(Team& team, const Matrix& matrix, Summand summand) {
  const std::vector<int> tops = row_tops(team, matrix);
  std::vector<Total> totals(matrix.rows());
  scan_in_blocks<RowSum>(
      team, matrix, [&](Index row) { return reference_of(tops[row], summand); },
      [&](Index row, const RowSum& sum) { totals[row].add(sum); });
  std::vector<Scalar> values(matrix.rows());
  for (Index i = 0; i < matrix.rows(); ++i) values[i] = totals[i].value(tops[i]);
  return values;
}

/// The total over all elements, and the top exponent that they were divided by.
std::pair<Total, int> grand_total(Team& team, const Matrix& matrix, Summand summand) {
  // Each row's result passes through the host, so there should be few.
  if (matrix.rows() > matrix.cols()) return grand_total(team, matrix.transposed(), summand);
  int top = lowest_top;
  for (const int of_row : row_tops(team, matrix)) top = std::max(top, of_row);
  Total total;
  scan_in_blocks<RowSum>(
      team, matrix, [&](Index /*row*/) { return reference_of(top, summand); },
      [&](Index /*row*/, const RowSum& sum) { total.add(sum); });
  return {total, top};
}

}  // namespace

Scalar sum_of(Team& team, const Matrix& matrix) {
  const auto [total, top] = grand_total(team, matrix, Summand::value);
  return total.value(top);
}

std::vector<Scalar> row_sums_of(Team& team, const Matrix& matrix) {
  return row_totals(team, matrix, Summand::value);
}

double frobenius_norm(Team& team, const Matrix& matrix) {
  const auto [total, top] = grand_total(team, matrix, Summand::square);
  const Scalar squares = total.value(0);
  return std::ldexp(std::sqrt(squares.real() + squares.imag()), top);
}

double infinity_norm(Team& team, const Matrix& matrix) {
  double largest = 0;
  for (const Scalar sum : row_totals(team, matrix, Summand::modulus)) {
    if (std::isnan(sum.real())) return sum.real();
    largest = std::max(largest, sum.real());
  }
  return largest;
}

Scalar sum_of(std::span<const Scalar> values) {
  using Entry = kernels::Element<double, true>;
  RowStatistics statistics;
  for (const Scalar value : values) statistics.add(Entry::of(value.real(), value.imag()), 0);
  const int top = std::max(statistics.top(), lowest_top);
  Total total;
  for (const Scalar value : values) {
    RowSum term;
    term.start(reference_of(top, Summand::value));
    term.add(Entry::of(value.real(), value.imag()), {});
    total.add(term);
  }
  return total.value(top);
}

}  // namespace gridgemm::detail
