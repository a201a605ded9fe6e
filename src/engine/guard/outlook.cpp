#include "engine/guard/outlook.hpp"

#include <bit>

#include "core/vectorised.hpp"

namespace gridgemm::detail {
namespace {

constexpr int lines = Sample::lines;

/// Stands for the exponent of zero. It stays below `no_term` under any shift, and in any product.
constexpr std::int16_t zero = -8000;
constexpr int no_term = -4000;
constexpr int not_finite = 2047;
constexpr int widest_shift = 2500;

using Exponents = Sample::PerLine<std::int16_t>;
constexpr Exponents zeros{zero, zero, zero, zero, zero, zero, zero, zero};

/// Raises each element's exponent to that of its parts, and returns the bits that are set in any of a line's.
GRIDGEMM_VECTORISED Sample::PerLine<std::uint64_t> take_exponents(
    const std::vector<Sample::PerLine<double>>& parts, int part_shift, Exponents* exponents) {
  Sample::PerLine<std::uint64_t> set{};
  for (std::size_t at = 0; at < parts.size(); ++at) {
    Exponents largest = exponents[at >> part_shift];
    for (int i = 0; i < lines; ++i) {
      const auto bits = std::bit_cast<std::uint64_t>(parts[at][i]) << 1;
      set[i] |= bits;
      largest[i] = std::max(largest[i], bits == 0 ? zero : std::int16_t(bits >> 53));
    }
    exponents[at >> part_shift] = largest;
  }
  return set;
}

void count_terms(const std::vector<Exponents>& a, int line, const std::vector<Exponents>& b,
                 Exponents& largest_term, Exponents& terms) {
  Exponents largest = zeros;
  Exponents count{};
  for (std::size_t at = 0; at < a.size(); ++at) {
#pragma GCC unroll 1  // so that it is vectorised
    for (int j = 0; j < lines; ++j) {
      const auto term = std::int16_t(a[at][line] + b[at][j]);
      largest[j] = std::max(largest[j], term);
      count[j] = std::int16_t(count[j] + (term > no_term ? 1 : 0));
    }
  }
  largest_term = largest;
  terms = count;
}

Exponents largest_of(const std::vector<Exponents>& exponents, Shifts by_position, int direction) {
  Exponents largest = zeros;
  for (std::size_t at = 0; at < exponents.size(); ++at) {
    const int shift = by_position.empty() ? 0 : direction * by_position[at];
#pragma GCC unroll 1
    for (int i = 0; i < lines; ++i) largest[i] = std::max(largest[i], std::int16_t(exponents[at][i] + shift));
  }
  return largest;
}

/// Of the elements that are not zero. As unsigned numbers, zero's exponent is above all others.
Sample::PerLine<std::uint16_t> smallest_of(const std::vector<Exponents>& exponents) {
  Sample::PerLine<std::uint16_t> smallest;
  smallest.fill(not_finite);
  for (const Exponents& some : exponents) {
#pragma GCC unroll 1
    for (int i = 0; i < lines; ++i) smallest[i] = std::min(smallest[i], std::uint16_t(some[i]));
  }
  return smallest;
}

}  // namespace

Outlook::Side::Side(const Sample::Side& values, int parts_per_element)
    : exponents(values.parts.size() / parts_per_element, zeros) {
  const auto set = take_exponents(values.parts, parts_per_element - 1, exponents.data());
  const Exponents largest = largest_of(exponents, {}, 0);
  const auto smallest = smallest_of(exponents);
  for (int i = 0; i < lines; ++i) {
    width[i] = largest[i] - smallest[i] + 54 - std::min(std::countr_zero(set[i]), 53);
    finite[i] = largest[i] != not_finite;
  }
}

Outlook::Outlook(const Sample& sample)
    : sample_(sample),
      a_(sample.a(), is_complex(sample.type()) ? 2 : 1),
      b_(sample.b(), is_complex(sample.type()) ? 2 : 1),
      plain_(tops_with({})) {
  for (int i = 0; i < lines; ++i) count_terms(a_.exponents, i, b_.exponents, largest_term_[i], terms_[i]);
  evened_ = plain_;
  if (mean_gap(plain_) < 2) return;
  std::vector<std::int16_t> shifts(a_.exponents.size());
  for (std::size_t at = 0; at < shifts.size(); ++at) {
    const int apart = std::ranges::max(b_.exponents[at]) - std::ranges::max(a_.exponents[at]);
    shifts[at] = std::int16_t(std::clamp(apart / 2, -widest_shift, widest_shift));
  }
  if (const Tops tops = tops_with(shifts); mean_gap(tops) < mean_gap(plain_)) evened_ = tops;
}

Outlook::Tops Outlook::tops_with(Shifts by_position) const {
  return {largest_of(a_.exponents, by_position, 1), largest_of(b_.exponents, by_position, -1)};
}

Outlook::Tops Outlook::balanced_tops(Shifts shifts) const {
  if (shifts.empty()) return plain_;
  std::vector<std::int16_t> by_position;
  for (const Runs& stretch : sample_.stretches()) {
    const Shifts some = shifts.subspan(stretch.start, stretch.count);
    by_position.insert(by_position.end(), some.begin(), some.end());
  }
  return tops_with(by_position);
}

double Outlook::mean_gap(const Tops& tops) const {
  int gaps = 0;
  int entries = 0;
  for (int i = 0; i < lines; ++i) {
    for (int j = 0; j < lines; ++j) {
      if (terms_[i][j] == 0 || !a_.finite[i] || !b_.finite[j]) continue;
      gaps += tops[0][i] + tops[1][j] - largest_term_[i][j];
      ++entries;
    }
  }
  return double(gaps) / std::max(entries, 1);
}

double Outlook::share_beyond(int bits) const {
  constexpr int few_terms = 4;  // whose bound is so tight that their lines must be nearly exact
  constexpr int for_few_terms = 12;
  int beyond = 0;
  int entries = 0;
  for (int i = 0; i < lines; ++i) {
    for (int j = 0; j < lines; ++j) {
      const int terms = terms_[i][j];
      const int gap = evened_[0][i] + evened_[1][j] - largest_term_[i][j];
      const int to_be_exact = std::max(a_.width[i], b_.width[j]) - (is_double(sample_.type()) ? 53 : 24);
      const int needed =
          terms == 1 ? to_be_exact : std::min(to_be_exact, gap + (terms <= few_terms ? for_few_terms : 0));
      const bool finite = a_.finite[i] && b_.finite[j];
      entries += !finite || terms > 0 ? 1 : 0;
      beyond += !finite || (terms > 0 && needed > bits) ? 1 : 0;
    }
  }
  return double(beyond) / std::max(entries, 1);
}

// A sample that is balanced for itself always looks somewhat better.
bool Outlook::may_gain_from_balancing() const { return mean_gap(evened_) + 3 <= mean_gap(plain_); }

bool Outlook::gains_from(Shifts shifts) const { return mean_gap(balanced_tops(shifts)) < mean_gap(plain_); }

std::array<int, 2> Outlook::tops(Shifts shifts) const {
  const Tops all = balanced_tops(shifts);
  const auto top = [](const Exponents& some) { return std::max(std::ranges::max(some) - 1022, -2000); };
  return {top(all[0]), top(all[1])};
}

}  // namespace gridgemm::detail
