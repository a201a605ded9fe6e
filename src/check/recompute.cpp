#include "check/recompute.hpp"

#include <fmt/core.h>

#include "check/drift.hpp"

namespace gridgemm::detail {
namespace {

using kernels::Extent;
using kernels::Suspect;
using LocalWorker = Site::LocalWorker;

/// Recomputes some rows side by side, so that B is loaded once for them all.
class Recomputation {
 public:
  Recomputation(Vectors& vectors, const Tolerance& tolerance, std::span<const Suspect> rows)
      : vectors_(vectors),
        claim_(vectors.claim()),
        tolerance_(tolerance),
        count_(std::ssize(rows)),
        rows_(vectors, rows) {}

  Inquiry::Result run(const Ownership& of_c, const Ownership& of_b, const Ownership& of_old,
                      const Shape& lengths) {
    Inquiry inquiry(vectors_);
    const bool normwise = tolerance_.slack().normwise > 0 && claim_.has(Role::a);
    Sums row_sums = vectors_.scalars(normwise ? count_ : 0);
    Sums column_sums = vectors_.sums(of_b, normwise ? count_ : 0, lengths.n);
    Sums ab = vectors_.sums(of_b, claim_.has(Role::a) ? count_ : 0, lengths.n);

    const Ownership k_of_a = vectors_.cols(Role::a);
    const Ownership k_of_b = vectors_.rows(Role::b);
    const Stretches along(claim_.has(Role::a) ? claim_.shape.k : 0, lengths.k, {&k_of_b, &k_of_a});
    // The product of A and the user's weights may have underflowed.
    const auto weighing = [&](const LocalWorker& local) {
      return kernels::Weigh{.suspects = rows_.list().at(local).data,
                            .least = claim_.has(Role::inner) ? tolerance_.least_size() : 0};
    };
    for (Index i = 0, used = vectors_.used(); i < along.count(); ++i, vectors_.free_from(used)) {
      Sums a = rows_.fetch(Role::a, along(k_of_a, i), lengths.k, row_sums);
      vectors_.complete(a, along(k_of_b, i));
      vectors_.multiply(Role::b, vectors_.weigh(a, count_, weighing), ab, {.down = true}, rows_.list());
      if (!normwise) continue;
      a.pages = 0;
      vectors_.multiply(Role::b, vectors_.weigh(a, count_, weighing), column_sums, {.down = true},
                        rows_.list());
    }

    Sums old = claim_.has(Role::old_c) ? rows_.fetch(Role::old_c, of_old, lengths.n) : Sums{};
    Sums c = rows_.fetch(Role::c, of_c, lengths.n);
    const Ownership judged = once(of_c);
    for (Sums* sums : {&ab, &old, &c, &column_sums}) vectors_.complete(*sums, judged);
    vectors_.complete(row_sums, row_sums.where);
    const kernels::Rules rules = tolerance_.rules(claim_.alpha, claim_.beta);
    inquiry.start(judged, count_, [&](const LocalWorker& local, Extent extent) {
      return kernels::Entries{extent,        rules, c.at(local),        ab.at(local),
                              old.at(local), {},    row_sums.at(local), column_sums.at(local)};
    });
    return inquiry.finish();
  }

 private:
  Vectors& vectors_;
  const Claim& claim_;
  const Tolerance& tolerance_;
  Index count_;
  ChosenLines rows_;
};

/// How many of the rows to take together. Those of one page must be near each other, as all between are
/// loaded.
std::size_t group_size(std::span<const Suspect> rows, Index most, bool streams) {
  constexpr Index near = 64;
  std::size_t size = 1;
  while (
      size < rows.size() && Index(size) < most &&
      (!streams || rows[size].page != rows[size - 1].page || rows[size].row - rows[size - 1].row <= near)) {
    ++size;
  }
  return size;
}

std::string to_string(const kernels::Wide& z) { return detail::to_string(Scalar(z.re, z.im)); }

}  // namespace

void recompute(Vectors& vectors, const Tolerance& tolerance, std::span<const Suspect> rows,
               const Ownership& of_c, const Ownership& of_b, const Ownership& of_old, const Shape& lengths,
               Finding& found) {
  const Site& site = vectors.site();
  const Index most = std::max<Index>(site.room / check_bytes({0, lengths.n, lengths.k}, 1), 1);
  for (std::size_t alone = 0; !rows.empty() && found.verdict.ok;) {
    const auto group =
        rows.first(alone > 0 ? 1 : group_size(rows, most, site.streams(Role::a) || site.streams(Role::c)));
    vectors.free_from(0);
    Inquiry::Result result = Recomputation(vectors, tolerance, group).run(of_c, of_b, of_old, lengths);
    kernels::Assessment& worst = result.worst;
    const bool drifted = worst.share > 1 && std::isfinite(worst.share) && tolerance.may_drift();
    if (group.size() > 1 && (drifted || result.unjudged)) {
      alone = group.size();  // as each row needs an answer of its own
      continue;
    }
    const Suspect row = group[result.page];
    if (drifted) {
      vectors.free_from(0);
      const double drift = drift_of(vectors, row, result.index, tolerance.slack(), lengths.k);
      worst.share *= worst.allowed / (worst.allowed + wide(vectors.claim().alpha).magnitude() * drift);
    }
    record(worst, row.page, row.row, result.index, found);
    found.verdict.unchecked_rows += result.unjudged ? 1 : 0;
    rows = rows.subspan(group.size());
    alone -= alone > 0 ? 1 : 0;
  }
}

void start_scaled_entries(Vectors& vectors, Inquiry& inquiry, const Tolerance& tolerance) {
  Site& site = vectors.site();
  const Claim& claim = vectors.claim();
  const auto whole = [&](Role role) {
    kernels::Pages pages;
    if (!claim.has(role)) return pages;
    site.for_each_block(site.locals.front(), role, site.owned(role, 0),
                        [&](const kernels::Pages& block, const Share& /*positions*/) { pages = block; });
    return pages;
  };
  inquiry.start({Runs::range(0, claim.shape.m * claim.shape.n)}, claim.pages_of(Role::c),
                [&](const LocalWorker&, Extent extent) {
                  return kernels::ScaledEntries{extent,
                                                tolerance.rules(claim.alpha, claim.beta),
                                                whole(Role::a),
                                                whole(Role::inner),
                                                whole(Role::old_c),
                                                whole(Role::c)};
                });
}

Finding finish_scaled_entries(Vectors& vectors, Inquiry& inquiry, const Tolerance& tolerance) {
  const Inquiry::Result result = inquiry.finish();
  Finding found{
      {.tolerance = tolerance.bound(), .unchecked_rows = result.unjudged ? vectors.claim().shape.m : 0}};
  record(result.worst, result.page, result.worst.row, result.worst.column, found);
  return found;
}

void record(const kernels::Assessment& entry, Index page, Index row, Index column, Finding& found) {
  Verdict& verdict = found.verdict;
  verdict.residual = std::max(verdict.residual, entry.share * verdict.tolerance);
  if (entry.share <= 1) return;
  verdict.ok = false;
  verdict.fault =
      fmt::format("entry ({}, {}), counting from 0, is {}, but should be {}", row, column,
                  entry.is_finite ? to_string(entry.is) : "NaN or infinite",
                  entry.expected_finite ? to_string(entry.expected) : "NaN or infinite, as an input is");
  found.page = page;
}

}  // namespace gridgemm::detail
