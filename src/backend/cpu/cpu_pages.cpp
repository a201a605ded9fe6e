#include "backend/cpu/cpu_pages.hpp"

#include <array>

#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

using kernels::Pages;

/// Calls visit(page, i, j), in the order in which the entries lie.
void for_each_entry(const Pages& pages, const auto& visit) {
  const bool along = pages.along_rows();
  for (Index page = 0; page < pages.count; ++page) {
    for (Index line = 0; line < (along ? pages.rows : pages.cols); ++line) {
      for (Index at = 0; at < (along ? pages.cols : pages.rows); ++at)
        visit(page, along ? line : at, along ? at : line);
    }
  }
}

template <class E>
void total(const kernels::Totalling work) {  // a copy, which its stores cannot alias
  constexpr Index widest = 256;
  const Pages& from = work.from;
  const Index width = from.along_rows() ? widest : 4;
  std::array<kernels::Total, widest> totals;
  for (Index page = 0; page < work.to.count; ++page) {
    for (Index first = 0; first < from.cols; first += width) {
      const Index count = std::min(width, from.cols - first);
      std::fill_n(totals.begin(), count, kernels::Total{});
      for (Index i = 0; i < from.rows; ++i) {
        for (Index j = 0; j < count; ++j)
          totals[j].add(kernels::narrowed<E>(from, page, i, first + j), work, page, i);
      }
      for (Index j = 0; j < count; ++j) totals[j].write(work.to, work.adds, page, 0, first + j);
    }
  }
}

}  // namespace

void CpuPages::run(const kernels::Gathering& work) {
  submit_([work] {
    kernels::with_element(work.to.type, [&]<class E>(E) {
      for_each_entry(work.to,
                     [work](Index page, Index i, Index j) { kernels::gather_entry<E>(work, page, i, j); });
    });
  });
}

void CpuPages::run(const kernels::Totalling& work) {
  submit_([work] { kernels::with_element(work.from.type, [&]<class E>(E) { total<E>(work); }); });
}

Index CpuPages::fuse(const kernels::FusedSquares& /*work*/) {
  throw failure("internal error: a fused reduction was planned for a CPU");
}

}  // namespace gridgemm::detail
