#include "check/totals.hpp"

#include "check/recompute.hpp"

namespace gridgemm::detail {
namespace {

using kernels::Sum;
using LocalWorker = Site::LocalWorker;

enum Part { product, old, squares, parts };

}  // namespace

Index ExpectedTotals::bytes(Index pages, Index cols) { return parts * pages * cols * Index(sizeof(Sum)); }

ExpectedTotals::ExpectedTotals(Device& device, std::byte* memory, Index pages, Index cols, Kind kind)
    : memory_(memory), pages_(pages), cols_(cols), kind_(kind) {
  device.check(Queue::compute,
               {{kernels::Clear{{1, parts * pages * cols}, {reinterpret_cast<Sum*>(memory)}}}});
}

void ExpectedTotals::add(Site& site, const Claim& claim, const Tolerance& tolerance) {
  Vectors vectors(site, claim);
  const LocalWorker& local = site.locals.front();
  const auto totals = [&](Part part) {
    const Index offset = memory_ - local.memory + part * pages_ * cols_ * Index(sizeof(Sum));
    return Sums{{{Runs::range(0, cols_)}, offset, pages_, cols_}, {true}};
  };
  const Weights ones{{Runs::range(0, claim.shape.m)}};
  if (Sums to = totals(squares); kind_.of_squares)
    vectors.multiply(Role::c, ones, to, {.down = true, .squares = true});
  if (Sums to = totals(old); kind_.of_operands && claim.has(Role::old_c))
    vectors.multiply(Role::old_c, ones, to, {.down = true});

  // The sum of the rows of A B is the sum of A's rows, times B.
  Sums ab = totals(product);
  const Stretches along(kind_.of_operands && claim.has(Role::a) ? claim.shape.k : 0,
                        stretch_lengths(site, claim).k);
  for (Index i = 0; i < along.count(); ++i, vectors.free_from(0)) {
    Sums a = vectors.sums(along(vectors.cols(Role::a), i), claim.pages_of(Role::a), along.longest());
    vectors.multiply(Role::a, ones, a, {.down = true});
    const Weights weights = vectors.weigh(a, pages_, [&](const LocalWorker&) {
      return kernels::Weigh{
          .totals = claim.has(Role::b) ? kernels::Vector<Sum>{} : ab.at(local, a.where[0].start),
          .by_norm = kind_.of_squares,
          .least = claim.has(Role::inner) ? tolerance.least_size() * double(claim.shape.m) : 0};
    });
    if (claim.has(Role::b)) vectors.multiply(Role::b, weights, ab, {.down = true});
  }
  vectors.flush();
}

void ExpectedTotals::merge(const Communicator& comm, std::span<const std::pair<ExpectedTotals*, Site*>> all) {
  const Index size = bytes(all.front().first->pages_, all.front().first->cols_);
  std::vector<Sum> sums(size / sizeof(Sum));
  std::vector<Sum> own(sums.size());
  for (const auto& [totals, site] : all) {
    Vectors(*site, {}).download(site->locals.front(), totals->memory_, own.data(), size);
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i].merge(own[i]);
  }
  comm.merge(std::span(sums));
  for (const auto& [totals, site] : all)
    Vectors(*site, {}).upload(site->locals.front(), sums.data(), totals->memory_, size);
}

Finding ExpectedTotals::judge(Site& site, const Claim& claim, const kernels::Rules& rules,
                              double tolerance) const {
  Vectors vectors(site, claim);
  Finding found{{.tolerance = tolerance}};
  const Stretches across(cols_, stretch_lengths(site, claim).n);
  for (Index i = 0; i < across.count() && found.verdict.ok; ++i, vectors.free_from(0)) {
    Inquiry inquiry(vectors);
    // The column sums of one row are its entries.
    Sums result = vectors.sums(across(vectors.cols(Role::c), i), pages_, across.longest());
    vectors.multiply(Role::c, {{Runs::range(0, 1)}}, result, {.down = true});
    const auto totals = [&](Part part, bool exists) {
      Sum* const first = reinterpret_cast<Sum*>(memory_) + part * pages_ * cols_ + result.where[0].start;
      return kernels::Vector<Sum>{exists ? first : nullptr, cols_};
    };
    inquiry.start(result.where, pages_, [&](const LocalWorker& local, kernels::Extent extent) {
      return kernels::Entries{extent,
                              rules,
                              result.at(local),
                              totals(product, kind_.of_operands),
                              totals(old, kind_.of_operands),
                              totals(squares, kind_.of_squares)};
    });
    const Inquiry::Result worst = inquiry.finish();
    record(worst.worst, worst.page, 0, worst.index, found);
    if (worst.unjudged) found.verdict.unchecked_rows = 1;
  }
  return found;
}

}  // namespace gridgemm::detail
