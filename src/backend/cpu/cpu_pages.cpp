#include "backend/cpu/cpu_pages.hpp"

#include <array>

#include "backend/cpu/loops.hpp"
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

/// Calls add(sum, page, i, j) down each column, and then finish(sum, page, j).
template <class Sum>
void for_each_column(const Pages& pages, const auto& add, const auto& finish) {
  constexpr Index widest = 256;
  const Index width = pages.along_rows() ? widest : 4;
  std::array<Sum, widest> sums;
  for (Index page = 0; page < pages.count; ++page) {
    for (Index first = 0; first < pages.cols; first += width) {
      const Index count = std::min(width, pages.cols - first);
      std::fill_n(sums.begin(), count, Sum{});
      for (Index i = 0; i < pages.rows; ++i) {
        for (Index j = 0; j < count; ++j) add(sums[j], page, i, first + j);
      }
      for (Index j = 0; j < count; ++j) finish(sums[j], page, first + j);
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
  submit_([work] {
    kernels::with_element(work.from.type, [&]<class E>(E) {
      for_each_column<kernels::Tally>(
          work.from,
          [work](kernels::Tally& tally, Index page, Index i, Index j) {
            tally.add(kernels::narrowed<E>(work.from, page, i, j), work.squares);
          },
          [&](const kernels::Tally& tally, Index page, Index j) { tally.put(work.to, page, 0, j); });
    });
  });
}

void CpuPages::audit(const kernels::Gathering& work, Index* fault) {
  submit_([=] {
    for_each_entry(work.to, [&](Index page, Index i, Index j) { audit_entry(work, page, i, j, fault); });
  });
}

void CpuPages::audit(const kernels::Totalling& work, Index* fault) {
  submit_([=] {
    for_each_column<kernels::RowSum>(
        work.from,
        [&](kernels::RowSum& sum, Index page, Index i, Index j) { add_to_audit(sum, work, page, i, j); },
        [&](const kernels::RowSum& sum, Index page, Index j) { audit_total(sum, work, page, j, fault); });
  });
}

void CpuPages::screen(const kernels::PagedScreen& screen) {
  submit_([screen] {
    for (Index page = 0; page < screen.count; ++page) {
      kernels::Screen one = screen.first;
      screen.turn_to(page, one);
      loops::screen(one);
    }
  });
}

Index CpuPages::fuse(const kernels::FusedSquares& /*work*/) {
  throw failure("internal error: a fused reduction was planned for a CPU");
}

}  // namespace gridgemm::detail
