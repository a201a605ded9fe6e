#include "backend/cpu/check_steps.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/vectorised.hpp"

namespace gridgemm::detail::loops {
namespace {

using kernels::MatVec;
using kernels::Sum;
using kernels::Weight;

constexpr Index side = 1024;

/// Up to `side` terms of as many sums of a MatVec.
struct Tile {
  const MatVec& step;
  Index page;
  Runs lines;
  Runs terms;

  template <class E>
  [[nodiscard]] const E* line(Index i) const {
    return reinterpret_cast<const E*>(step.matrix.data) + step.line_offset(page, lines.start + i);
  }
  [[nodiscard]] Weight weight(Index j) const {
    return step.weights.exists() ? step.weights(page, terms.start + j) : Weight::one();
  }
  [[nodiscard]] Sum& sum(Index i) const { return step.sums(page, lines.start + i); }
};

template <class E>
void add_terms(const Tile& piece) {
  const MatVec& step = piece.step;
  const Index width = step.along() ? side : 8;  // so that a sum stays in registers for a while
  for (Index from = 0; from < piece.terms.count; from += width) {
    for (Index i = 0; i < piece.lines.count; ++i) {
      const E* line = piece.line<E>(i);
      Sum sum = piece.sum(i);
      for (Index j = from; j < std::min(from + width, piece.terms.count); ++j) {
        const E element = line[step.term_offset(piece.terms.start + j)].conjugated_if(step.matrix.conjugate);
        step.squares ? sum.add_square(element) : sum.add(element, piece.weight(j), step.floor);
      }
      piece.sum(i) = sum;
    }
  }
}

/// The same for real elements that are all finite, in a form that suits vector instructions. Its functions
/// are inlined, so that they get the instructions of each version of their caller.
template <class Real>
class RealSums {
 public:
  /// False, with nothing changed, if it meets NaN or infinity.
  [[gnu::always_inline]] bool add_terms(const Tile& piece) {
    kernels::u32 met = 0;
    for (Index j = 0; j < round_up(piece.terms.count, width); ++j) {
      const Weight weight = j < piece.terms.count ? piece.weight(j) : Weight{};
      factors_[j] = weight.value.re;
      weights_[j] = weight.size;
      met |= weight.drops() ? Sum::dropped_finite : 0;
    }
    floor_ = piece.step.floor;
    if (!piece.step.along()) {
      across(piece, 1);
    } else if (piece.terms.count < 8 && piece.step.matrix.row_list == nullptr) {
      across(piece, piece.step.line_offset(0, 1) - piece.step.line_offset(0, 0));
    } else {
      along(piece);
    }
    if (!std::all_of(sizes_.begin(), sizes_.begin() + piece.lines.count,
                     [](double x) { return x <= DBL_MAX; }))
      return false;
    Sum* const sums = &piece.sum(0);
    for (Index i = 0; i < piece.lines.count; ++i)
      sums[i].merge({{values_[i], 0}, sizes_[i], largest_[i], 0, met});
    return true;
  }

 private:
  static constexpr Index width = 4;

  [[gnu::always_inline]] void add(double element, Index j, double& value, double& size,
                                  double& largest) const {
    const double term = (std::fabs(element) + floor_) * weights_[j];
    value += element * factors_[j];
    size += term;
    largest = term > largest ? term : largest;
  }

  /// Each lane of a vector has a line.
  [[gnu::always_inline]] void across(const Tile& piece, Index line_step) {
    const Index lines = piece.lines.count;
    for (Line* line : {&values_, &sizes_, &largest_}) std::fill_n(line->begin(), lines, 0);
    for (Index first = 0; first < piece.terms.count; first += width) {
      // The last term fills a short group, with weights of zero.
      std::array<const Real*, width> terms{};
      for (Index j = 0; j < width; ++j)
        terms[j] = piece.line<Real>(0) +
                   piece.step.term_offset(piece.terms[std::min(first + j, piece.terms.count - 1)]);
#pragma omp simd
      for (Index i = 0; i < lines; ++i) {
        double value = values_[i];
        double size = sizes_[i];
        double largest = largest_[i];
#pragma GCC unroll 4
        for (Index j = 0; j < width; ++j) add(terms[j][i * line_step], first + j, value, size, largest);
        values_[i] = value;
        sizes_[i] = size;
        largest_[i] = largest;
      }
    }
  }

  /// The lanes share a line. Its stretch is too short for the processor's own prefetching to get up to speed,
  /// so the next line's is fetched meanwhile.
  [[gnu::always_inline]] void along(const Tile& piece) {
    constexpr Index lanes = 8;
    const Index whole = piece.terms.count / lanes * lanes;
    for (Index i = 0; i < piece.lines.count; ++i) {
      const Real* line = piece.line<Real>(i) + piece.terms.start;
      const Real* next = piece.line<Real>(std::min(i + 1, piece.lines.count - 1)) + piece.terms.start;
      std::array<double, lanes> value{};
      std::array<double, lanes> size{};
      std::array<double, lanes> largest{};
      for (Index j = 0; j < whole; j += lanes) {
        __builtin_prefetch(next + j);
#pragma omp simd
        for (Index l = 0; l < lanes; ++l) add(line[j + l], j + l, value[l], size[l], largest[l]);
      }
      values_[i] = std::reduce(value.begin(), value.end());
      sizes_[i] = std::reduce(size.begin(), size.end());
      largest_[i] = std::ranges::max(largest);
      for (Index j = whole; j < piece.terms.count; ++j) add(line[j], j, values_[i], sizes_[i], largest_[i]);
    }
  }

  using Line = std::array<double, side>;
  Line factors_;
  Line weights_;
  Line values_;
  Line sizes_;
  Line largest_;
  double floor_;
};

GRIDGEMM_VECTORISED bool add_real_terms(const Tile& piece) {
  RealSums<double> doubles;
  RealSums<float> singles;
  return is_double(piece.step.matrix.type) ? doubles.add_terms(piece) : singles.add_terms(piece);
}

void run(const MatVec& step) {
  const kernels::Pages& matrix = step.matrix;
  const bool contiguous =
      matrix.along_rows() ? matrix.col_step == 1 : matrix.row_step == 1 && matrix.row_list == nullptr;
  const bool vectorises = contiguous && !is_complex(matrix.type) && !step.squares &&
                          std::max(step.along() ? step.length() : 0, step.count) >= 8;
  for (Index page = 0; page < step.pages; ++page) {
    for (Index line = 0; line < step.count; line += side) {
      const Runs lines = Runs::range(0, step.count).slice(line, side);
      if (!step.adds) std::fill_n(&step.sums(page, line), lines.count, Sum{});
      for (Index term = 0; term < step.length(); term += side) {
        const Tile piece{step, page, lines, Runs::range(0, step.length()).slice(term, side)};
        if (vectorises && add_real_terms(piece)) continue;
        kernels::with_element(matrix.type, [&]<class E>(E) { add_terms<E>(piece); });
      }
    }
  }
}

struct OneThread {
  static void raise(kernels::u64& target, kernels::u64 value) { target = std::max(target, value); }
  static void merge(Sum& total, const Sum& part) { total.merge(part); }
};

template <class Each>
[[gnu::flatten]] void run(const Each step) {  // a copy, which its stores cannot alias
  for (Index page = 0; page < step.pages; ++page) {
    for (Index i = 0; i < step.count; ++i) step(page, i, OneThread{});
  }
}

}  // namespace

void check(const kernels::CheckSteps& steps) {
  for (const kernels::Step& step : steps.all) std::visit([](const auto& each) { run(each); }, step);
}

}  // namespace gridgemm::detail::loops
