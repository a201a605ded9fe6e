#include <array>

#include "backend/cpu/loops.hpp"
#include "core/vectorised.hpp"
#include "kernels/triangle/masked_copy.hpp"
#include "kernels/triangle/substitution.hpp"

namespace gridgemm::detail::loops {
namespace {

using kernels::Element;
using kernels::Substitution;

template <class E>
void substitute_in_tiles(const Substitution& work) {
  constexpr int columns = E::is_complex ? 8 : 16;  // whose sums stay in registers
  std::array<E, Substitution::packed_size> t;
  alignas(64) std::array<E, std::size_t{Substitution::largest_side} * columns> tile{};
  for (int i = 0; i < work.side(); ++i) {
    for (int j = 0; j <= i; ++j) t[Substitution::packed(i, j)] = work.entry_of_t<E>(i, j);
  }
  const Index down = work.side() > 1 ? &work.entry_of_x<E>(1, 0) - &work.entry_of_x<E>(0, 0) : 0;
  for (Index col = 0; col < work.x.cols.count; col += columns) {
    const auto move = [&](bool in) {
      for (Index c = 0; c < std::min<Index>(columns, work.x.cols.count - col); ++c) {
        E* const far = &work.entry_of_x<E>(0, col + c);
        for (Index i = 0; i < work.side(); ++i)
          in ? tile[i * columns + c] = far[i * down] : far[i * down] = tile[i * columns + c];
      }
    };
    move(true);
    // The columns are far apart, and too short for the processor to foresee.
    for (Index c = col + columns; c < std::min(col + Index{2} * columns, work.x.cols.count); ++c) {
      const E* const next = &work.entry_of_x<E>(0, c);
      for (Index i = 0; i < work.side(); i += 64 / sizeof(E)) __builtin_prefetch(next + i * down);
      __builtin_prefetch(next + (work.side() - 1) * down);
    }
    work.run<E, columns>(t.data(), tile.data(), columns);
    move(false);
  }
}

GRIDGEMM_ALL_VECTORISED void substitute_any(const Substitution& work) {
  switch (work.x.type) {
    case Type::f32:
      return substitute_in_tiles<Element<float, false>>(work);
    case Type::f64:
      return substitute_in_tiles<Element<double, false>>(work);
    case Type::c64:
      return substitute_in_tiles<Element<float, true>>(work);
    case Type::c128:
      return substitute_in_tiles<Element<double, true>>(work);
  }
}

}  // namespace

void substitute(const Substitution& work) { substitute_any(work); }

// In strips of columns, of which only a few rows cross the diagonal.
void copy_triangle(const kernels::MaskedCopy& work) {
  const Index width = work.from.order == work.to.order ? 4 : 32;
  View zeros = work.to;
  zeros.data = nullptr;
  for (Index col = 0; col < work.cols.count;) {
    const Runs strip = Runs::range(col, std::min(width, work.cols.run_from(col)));
    col += strip.count;
    const auto [inside, crossing, outside] =
        work.mask.cut(work.rows, work.cols[strip.start], work.cols[col - 1]);
    if (inside.count > 0) copy(work.from.select(inside, strip), work.to.select(inside, strip), {});
    if (outside.count > 0 && work.zeros_outside)
      copy(zeros.select(outside, strip), work.to.select(outside, strip), {});
    kernels::with_element(work.to.type, [&, rows = crossing]<class E>(E) {
      for (Index j = 0; j < strip.count; ++j) {
        for (Index i = 0; i < rows.count; ++i) work.write(rows[i], strip[j], work.read<E>(rows[i], strip[j]));
      }
    });
  }
}

}  // namespace gridgemm::detail::loops
