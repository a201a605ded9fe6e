#include "routines/ozaki/moduli_estimate.hpp"

#include <bit>

#include "core/vectorised.hpp"

namespace gridgemm::detail {
namespace {

/// Stands for the exponent of zero. It stays below `no_term` under any shift, and in any product.
constexpr std::int16_t zero = -8000;
constexpr int no_term = -4000;
constexpr int not_finite = 2047;
constexpr int widest_shift = 2500;

struct Range {
  std::int16_t largest = zero;
  std::uint16_t smallest = not_finite;  ///< as an unsigned number, zero's exponent is above all others
  Sample::Word set_bits = 0;
};

GRIDGEMM_VECTORISED Range take_exponents(std::span<const Sample::Word> words, std::int16_t* exponents) {
  Range range;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const Sample::Word magnitude = words[at] << 1;
    exponents[at] = magnitude == 0 ? zero : std::int16_t(magnitude >> 21);
    range.largest = std::max(range.largest, exponents[at]);
    range.smallest = std::min(range.smallest, std::uint16_t(exponents[at]));
    range.set_bits |= words[at];
  }
  return range;
}

struct Terms {
  std::int16_t largest = zero;
  std::uint16_t count = 0;
};

/// Of the products of x with y, or with its reciprocals if `direction` is -1.
GRIDGEMM_VECTORISED Terms terms_of(std::span<const std::int16_t> x, const std::int16_t* y,
                                   std::int16_t direction = 1) {
  std::int16_t largest = zero;
  std::uint16_t count = 0;
  for (std::size_t at = 0; at < x.size(); ++at) {
    const auto term = std::int16_t(x[at] + direction * y[at]);
    largest = term > largest ? term : largest;
    count += term > no_term ? 1 : 0;
  }
  return {largest, count};
}

}  // namespace

ModuliEstimate::ModuliEstimate(const Sample& sample) : sample_(sample) {
  const auto read = [&](std::span<const Sample::Word> words, Line& line) {
    line.exponents.resize(words.size());
    const Range range = take_exponents(words, line.exponents.data());
    const int unused_bits = std::countr_zero(range.set_bits | 1U << 20);
    line.width =
        range.largest - range.smallest + (unused_bits > 0 ? 21 - unused_bits : precision(sample.type()));
    line.finite = range.largest != not_finite;
    return range.largest;
  };
  for (int i = 0; i < Sample::lines; ++i) {
    plain_[0][i] = read(sample.a()[i], a_[i]);
    plain_[1][i] = read(sample.b()[i], b_[i]);
  }
  for (int i = 0; i < Sample::lines; ++i) {
    for (int j = 0; j < Sample::lines; ++j) {
      const Terms terms = terms_of(a_[i].exponents, b_[j].exponents.data());
      largest_term_[i][j] = terms.largest;
      terms_[i][j] = terms.count;
    }
  }
  evened_ = plain_;
  if (mean_gap(plain_) < 2) return;

  const auto largest_of = [&](const Sample::PerLine<Line>& side) {
    Exponents largest(sample.length(), zero);
    for (const Line& line : side)
      std::ranges::transform(largest, line.exponents, largest.begin(),
                             [](auto x, auto y) { return std::max(x, y); });
    return largest;
  };
  Exponents shifts = largest_of(b_);
  std::ranges::transform(shifts, largest_of(a_), shifts.begin(), [](int of_b, int of_a) {
    return std::int16_t(std::clamp((of_b - of_a) / 2, -widest_shift, widest_shift));
  });
  if (const Tops tops = tops_with(shifts); mean_gap(tops) < mean_gap(plain_)) evened_ = tops;
}

ModuliEstimate::Tops ModuliEstimate::tops_with(const Exponents& shifts) const {
  Tops tops;
  for (int i = 0; i < Sample::lines; ++i) {
    tops[0][i] = terms_of(a_[i].exponents, shifts.data()).largest;
    tops[1][i] = terms_of(b_[i].exponents, shifts.data(), -1).largest;
  }
  return tops;
}

double ModuliEstimate::mean_gap(const Tops& tops) const {
  int gaps = 0;
  int entries = 0;
  for (int i = 0; i < Sample::lines; ++i) {
    for (int j = 0; j < Sample::lines; ++j) {
      if (terms_[i][j] == 0 || !a_[i].finite || !b_[j].finite) continue;
      gaps += tops[0][i] + tops[1][j] - largest_term_[i][j];
      ++entries;
    }
  }
  return double(gaps) / std::max(entries, 1);
}

double ModuliEstimate::share_beyond(int bits) const {
  constexpr int few_terms = 4;  // whose bound is so tight that their lines must be nearly exact
  constexpr int for_few_terms = 12;
  int beyond = 0;
  int entries = 0;
  for (int i = 0; i < Sample::lines; ++i) {
    for (int j = 0; j < Sample::lines; ++j) {
      const int terms = terms_[i][j];
      const int gap = evened_[0][i] + evened_[1][j] - largest_term_[i][j];
      const int to_be_exact = std::max(a_[i].width, b_[j].width) - precision(sample_.type());
      const int needed =
          terms == 1 ? to_be_exact : std::min(to_be_exact, gap + (terms <= few_terms ? for_few_terms : 0));
      const bool finite = a_[i].finite && b_[j].finite;
      entries += !finite || terms > 0 ? 1 : 0;
      beyond += !finite || (terms > 0 && needed > bits) ? 1 : 0;
    }
  }
  return double(beyond) / std::max(entries, 1);
}

// A sample that is balanced for itself always looks somewhat better.
bool ModuliEstimate::may_gain_from_balancing() const { return mean_gap(evened_) + 3 <= mean_gap(plain_); }

bool ModuliEstimate::gains_from(Shifts shifts) const {
  return mean_gap(tops_with(sample_.by_word(shifts))) < mean_gap(plain_);
}

std::array<int, 2> ModuliEstimate::tops(Shifts shifts) const {
  const Tops all = shifts.empty() ? plain_ : tops_with(sample_.by_word(shifts));
  const auto top = [](const Sample::PerLine<int>& some) {
    return std::max(std::ranges::max(some) - 1022, -2000);
  };
  return {top(all[0]), top(all[1])};
}

}  // namespace gridgemm::detail
