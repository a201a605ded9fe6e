#include "core/shape_rules.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

Error misfit(const std::string& one, const std::string& other, const std::string& rule) {
  return bad_input("the shapes do not fit: {}, and {}; {}", one, other, rule);
}

/// As in NumPy; nothing if they do not broadcast.
std::optional<Extents> broadcast(Extents x, Extents y) {
  if (x.size() < y.size()) x.swap(y);
  for (auto into = x.end() - std::ssize(y); const Index extent : y) {
    if (*into == 1) *into = extent;
    if (*into++ != extent && extent != 1) return std::nullopt;
  }
  return x;
}

/// Those before the last `count`.
Extents leading(const Extents& extents, std::size_t count) {
  return {extents.begin(), extents.end() - Index(count)};
}

StackShape as_pages(const Extents& extents, bool vector_is_row) {
  if (extents.size() == 1)
    return vector_is_row ? StackShape{{}, 1, extents[0]} : StackShape{{}, extents[0], 1};
  return {leading(extents, 2), extents.end()[-2], extents.back()};
}

/// The first reading of c's extents that fits, and of those rather one that adds no pages.
StackShape addend(const Extents& c, const ProductShape& shape, const Wording& wording) {
  const Index m = shape.product.rows;
  const Index n = shape.product.cols;
  std::vector<StackShape> readings;
  const auto read_as = [&](Extents page, Index cols) {
    if (page.size() <= c.size() && std::equal(page.rbegin(), page.rend(), c.rbegin()))
      readings.push_back({leading(c, page.size()), m, cols});
  };
  for (const Index cols : {n, Index{1}})
    read_as(ProductShape{{}, {{}, m, cols}, shape.has_rows, shape.has_cols}.extents(m), cols);
  if (c.size() == 1) read_as({m}, 1);
  read_as({m, 1}, 1);
  if (readings.empty()) {
    throw misfit(wording.describe("c"), fmt::format("the product is {}", fmt::join(shape.extents(m), "x")),
                 format_message("--c needs that shape, or that of one page, or to be a column of {}", m));
  }
  const auto within = std::ranges::find_if(readings, [&](const StackShape& x) {
    return broadcast(x.batch, shape.product.batch) == shape.product.batch;
  });
  return within == readings.end() ? readings.front() : *within;
}

}  // namespace

Extents ProductShape::extents(std::optional<Index> rows) const {
  Extents extents = product.batch;
  if (rows && has_rows) extents.push_back(*rows);
  if (has_cols) extents.push_back(product.cols);
  return extents;
}

StackShape fit_stacks(const Arguments<StackShape>& stacks, const Wording& wording) {
  const auto& [a, b, inner, c] = stacks;
  const auto& describe = wording.describe;
  if (!b && !inner) throw bad_input("b may be left out only with --inner");
  if (b && b->rows != a.cols)
    throw misfit(describe("a"), describe("b"),
                 "a needs as many columns as b has rows" + (wording.hint ? wording.hint() : ""));
  if (inner && (inner->rows != 1 || inner->cols != a.cols))
    throw misfit(describe("a"), describe("inner"),
                 format_message("--inner needs a weight for each of a's {} columns", a.cols));
  StackShape product{a.batch, a.rows, b ? b->cols : a.cols};
  if (c && (c->rows != product.rows || (c->cols != product.cols && c->cols != 1))) {
    throw misfit(describe("c"), fmt::format("a page of the product is {}x{}", product.rows, product.cols),
                 format_message("--c needs pages like that, or single columns"));
  }

  const char* widest = "a";  // the last operand to have added pages
  for (const auto& [name, stack] : {std::pair{"b", &b}, {"inner", &inner}, {"c", &c}}) {
    if (!*stack) continue;
    const auto batch = broadcast(product.batch, (*stack)->batch);
    if (!batch) throw misfit(describe(widest), describe(name), "the numbers of pages must be equal, or 1");
    if (std::exchange(product.batch, *batch) != *batch) widest = name;
  }
  return product;
}

ProductShape fit_arrays(const Arguments<Extents>& arrays, const Wording& wording) {
  const auto& [a, b, inner, c] = arrays;
  for (const auto& [name, scalar] :
       {std::pair{"a", a.empty()}, {"b", b && b->empty()}, {"inner", inner && inner->empty()}}) {
    if (scalar)
      throw bad_input("{}, and needs at least 1 dimension; give a factor as --alpha", wording.describe(name));
  }
  ProductShape shape{
      .stacks = {as_pages(a, true)}, .has_rows = a.size() > 1, .has_cols = !b || b->size() > 1};
  const Index k = a.back();
  if (b) shape.stacks.b = as_pages(*b, false);
  if (inner)
    shape.stacks.inner = *inner == Extents{k, 1} && k != 1 ? StackShape{{}, 1, k}
                                                           : StackShape{leading(*inner, 1), 1, inner->back()};
  shape.product = fit_stacks(shape.stacks, wording);
  if (c) {
    shape.stacks.c = addend(*c, shape, wording);
    shape.product = fit_stacks(shape.stacks, wording);
  }
  return shape;
}

void fit_mask(const Extents& mask, const Extents& a, const Wording& wording) {
  const auto refusal = [&](const std::string& rule) {
    return misfit(wording.describe("a"), wording.describe("rows"), rule);
  };
  if (a.size() < 2) throw refusal("a vector has no rows to choose");
  if (const Index m = a.end()[-2]; mask != Extents{m} && mask != Extents{m, 1} && mask != Extents{1, m})
    throw refusal(format_message("--rows needs one entry for each of a's {} rows", m));
}

}  // namespace gridgemm::detail
