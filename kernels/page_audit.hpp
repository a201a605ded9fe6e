#pragma once

#include "kernels/page_work.hpp"
#include "kernels/screen.hpp"

// The check of a batch's steps, in double precision and with none of their arithmetic. An audit that finds a
// wrong entry writes 1 + its number, counted row by row and page by page, to a pinned `fault`.

namespace gridgemm::detail::kernels {

/// A screen of each page. Each has its own screen_bytes() of the workspace, and its own residual.
struct PagedScreen {
  Screen first;
  Index count = 1;
  Index a_step = 0;  ///< bytes from page to page
  Index b_step = 0;
  Index old_c_step = 0;
  Index c_step = 0;

  /// Makes a copy of the first into that of a page.
  GRIDGEMM_SHARED void turn_to(Index page, Screen& screen) const {
    screen.a.data += page * a_step;
    screen.b.data += page * b_step;
    screen.old_c.data += page * old_c_step;
    screen.c.data += page * c_step;
    screen.workspace += page * screen_bytes(first.c.cols.count, first.a.cols.count);
    screen.residual += page;
  }
};

GRIDGEMM_SHARED Wide widened(const Pages& pages, Index page, Index i, Index j) {
  const std::byte* at = pages.data + pages.offset(page, i, j) * size_of(pages.type);
  const auto part = [&](int which) {
    return is_double(pages.type) ? reinterpret_cast<const double*>(at)[which]
                                 : double(reinterpret_cast<const float*>(at)[which]);
  };
  const double im = is_complex(pages.type) ? part(1) : 0;
  return {part(0), pages.conjugate ? -im : im};
}

GRIDGEMM_SHARED bool regular(const Wide& z) { return fabs(z.re) <= DBL_MAX && fabs(z.im) <= DBL_MAX; }

GRIDGEMM_SHARED void audit_entry(const Gathering& g, Index page, Index i, Index j, Index* fault) {
  const Wide weight = g.weights.data == nullptr ? Wide{1, 0} : widened(g.weights, page, i, j);
  const bool kept = g.from.data != nullptr && weight.magnitude() != 0;
  const Wide from = kept ? widened(g.from, page, i, j) : Wide{};
  const Wide factor = kept && g.scales ? weight : Wide{1, 0};
  const Wide old = g.added.data == nullptr ? Wide{} : widened(g.added, page, i, j);
  const Wide is = widened(g.to, page, i, j);

  const Wide product = g.alpha.times(factor.times(from));
  const Wide added = g.beta.times(old);
  const double size =
      g.alpha.magnitude() * (factor.magnitude() * from.magnitude()) + g.beta.magnitude() * old.magnitude();
  const double largest = fmax(fmax(size, old.magnitude()), fmax(factor.magnitude(), 1.0) * from.magnitude());
  // Kept normal, as arithmetic on subnormals is very slow.
  const double underflow = (is_double(g.to.type) ? DBL_MIN : 8.0 * FLT_TRUE_MIN) *
                           ((1 + g.alpha.magnitude()) * (1 + factor.magnitude()) + g.beta.magnitude());
  bool right = !regular(is);
  if (regular(from) && regular(factor) && regular(old)) {
    const double error = Wide{is.re - product.re - added.re, is.im - product.im - added.im}.magnitude();
    right = error <= 16 * unit_roundoff(g.to.type) * size + underflow ||
            !(2 * largest <= (is_double(g.to.type) ? DBL_MAX : FLT_MAX));
  }
  if (!right) *fault = 1 + (page * g.to.rows + i) * g.to.cols + j;
}

GRIDGEMM_SHARED void add_to_audit(RowSum& sum, const Totalling& t, Index page, Index i, Index j) {
  const Wide z = widened(t.from, page, i, j);
  sum.add(Element<double, true>{{z.re, z.im}},
          t.squares ? Weight{{z.re, -z.im}, z.magnitude()} : Weight{{1, 0}, 1});
}

/// `sum` has all of the column.
GRIDGEMM_SHARED void audit_total(const RowSum& sum, const Totalling& t, Index page, Index j, Index* fault) {
  const Wide is = widened(t.to, page, 0, j);
  const double error = Wide{is.re - sum.value.re, t.squares ? 0 : is.im - sum.value.im}.magnitude();
  const double allowed = 2 * double(t.from.rows + 4) * unit_roundoff(Type::f64) * sum.size + DBL_MIN;
  const bool right = sum.irregular > 0 ? !regular(is) : error <= allowed || !(2 * sum.size <= DBL_MAX);
  if (!right) *fault = 1 + page * t.to.cols + j;
}

}  // namespace gridgemm::detail::kernels
