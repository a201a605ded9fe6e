#include "backend/cpu/real_sums.hpp"

#include <array>

#include "core/vectorised.hpp"

namespace gridgemm::detail::loops {
namespace {

using Line = std::array<double, real_sums_side>;

struct Sums {
  Line value;
  Line size;
  Line largest;
};

// These are inlined, so that they get the instructions of each version of their caller.
[[gnu::always_inline]] inline void add(double element, double factor, double weight, double& value,
                                       double& size, double& largest) {
  const double term = std::fabs(element) * weight;
  value += element * factor;
  size += term;
  largest = term > largest ? term : largest;
}

/// Each lane of a vector has a row.
template <class Real>
[[gnu::always_inline]] inline void sum_across(const View& piece, const Line& factors, const Line& weights,
                                              Sums& sums) {
  constexpr Index width = 4;  // so that a sum stays in registers for a while
  const Index rows = piece.rows.count;
  for (Line* line : {&sums.value, &sums.size, &sums.largest}) std::fill_n(line->begin(), rows, 0);
  for (Index first = 0; first < piece.cols.count; first += width) {
    // The last column fills a short group, with weights of zero.
    std::array<const Real*, width> columns{};
    for (Index j = 0; j < width; ++j)
      columns[j] = reinterpret_cast<const Real*>(piece.origin()) +
                   std::min(first + j, piece.cols.count - 1) * piece.ld;
#pragma omp simd
    for (Index i = 0; i < rows; ++i) {
      double value = sums.value[i];
      double size = sums.size[i];
      double largest = sums.largest[i];
#pragma GCC unroll 4
      for (Index j = 0; j < width; ++j)
        add(columns[j][i], factors[first + j], weights[first + j], value, size, largest);
      sums.value[i] = value;
      sums.size[i] = size;
      sums.largest[i] = largest;
    }
  }
}

/// The lanes share a row.
template <class Real>
[[gnu::always_inline]] inline void sum_along(const View& piece, const Line& factors, const Line& weights,
                                             Sums& sums) {
  for (Index i = 0; i < piece.rows.count; ++i) {
    const Real* row = reinterpret_cast<const Real*>(piece.origin()) + i * piece.ld;
    double value = 0;
    double size = 0;
    double largest = 0;
#pragma omp simd simdlen(8) reduction(+ : value, size) reduction(max : largest)
    for (Index j = 0; j < piece.cols.count; ++j) add(row[j], factors[j], weights[j], value, size, largest);
    sums.value[i] = value;
    sums.size[i] = size;
    sums.largest[i] = largest;
  }
}

}  // namespace

GRIDGEMM_VECTORISED bool real_sums(const View& piece, const kernels::Weight* weights, kernels::RowSum* sums) {
  Line factors;
  Line sizes;
  for (Index j = 0; j < round_up(piece.cols.count, 4); ++j) {
    factors[j] = j < piece.cols.count ? weights[j].value.re : 0;
    sizes[j] = j < piece.cols.count ? weights[j].size : 0;
  }
  Sums found;
  if (piece.order == Order::column_major) {
    is_double(piece.type) ? sum_across<double>(piece, factors, sizes, found)
                          : sum_across<float>(piece, factors, sizes, found);
  } else {
    is_double(piece.type) ? sum_along<double>(piece, factors, sizes, found)
                          : sum_along<float>(piece, factors, sizes, found);
  }
  if (!std::all_of(found.size.begin(), found.size.begin() + piece.rows.count,
                   [](double x) { return x <= DBL_MAX; }))
    return false;
  for (Index i = 0; i < piece.rows.count; ++i)
    sums[i].merge({{found.value[i], 0}, found.size[i], found.largest[i]});
  return true;
}

}  // namespace gridgemm::detail::loops
