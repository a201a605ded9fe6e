#pragma once

#include <variant>
#include <vector>

#include "kernels/check/rules.hpp"

// The steps that a device runs for the check; src/check puts them together. A step works on `count` entries
// of a vector for each of `pages` pages. All but MatVec are called for each entry, with an object that has
//
//     raise(u64& target, value)     target = max(target, value), atomically
//     merge(Sum& target, part)      Sum::merge, atomically

namespace gridgemm::detail::kernels {

struct Extent {
  Index pages = 1;
  Index count = 0;
};

/// A row to recompute. A step that has a list of them takes each as a page of its vectors.
struct Suspect {
  Index page = 0;
  Index row = 0;
};

GRIDGEMM_SHARED Index page_of(const Suspect* suspects, Index number) {
  return suspects == nullptr ? number : suspects[number].page;
}

/// What the steps have found so far. It starts as zero bytes.
struct Findings {
  static constexpr int position_bits = 40;
  u64 worst = 0;     ///< the leading bits of the largest score, above its position
  u32 again = 0;     ///< the random vector does not suit the data
  u32 uneven = 0;    ///< one column may hide others from it, or be hidden
  u32 unjudged = 0;  ///< see Assessment

  static GRIDGEMM_SHARED u64 key(double score, Index position) {
    return u64{same_bits<u32>(float(score)) >> 7} << position_bits | u64(position);
  }
  [[nodiscard]] GRIDGEMM_SHARED Index position() const {
    return Index(worst & ((u64{1} << position_bits) - 1));
  }
};

/// Those findings in pinned memory, with the worst entry.
struct Report {
  Findings findings;
  Assessment worst;
};

struct Clear : Extent {
  Vector<Sum> sums;
  GRIDGEMM_SHARED void operator()(Index page, Index i, auto /*atomics*/) const { sums(page, i) = {}; }
};

/// sums = matrix * weights, or with `down` the same for its transpose. Weights that do not exist are ones.
struct MatVec : Extent {
  Pages matrix;
  Vector<Weight> weights;
  Vector<Sum> sums;
  const Suspect* suspects = nullptr;
  double floor = 0;  ///< see Sum::add
  bool down = false;
  bool squares = false;      ///< of the elements, with no weights
  bool adds = false;         ///< to what the sums hold
  bool independent = false;  ///< of the step before

  [[nodiscard]] GRIDGEMM_SHARED Index length() const { return down ? matrix.rows : matrix.cols; }

  /// A term's element is at the sum of these two offsets.
  [[nodiscard]] GRIDGEMM_SHARED Index line_offset(Index page, Index line) const {
    const Index start = page_of(suspects, page) * matrix.page_step;
    return start + (down ? line * matrix.col_step : matrix.offset(0, line, 0));
  }
  [[nodiscard]] GRIDGEMM_SHARED Index term_offset(Index term) const {
    return down ? matrix.offset(0, term, 0) : term * matrix.col_step;
  }

  /// Whether a sum's terms are nearer to each other than to those of the next sum.
  [[nodiscard]] bool along() const { return down != matrix.along_rows(); }
};

/// Draws the random vector. It drops the columns of the result that are NaN throughout.
struct Probe : Extent {
  Runs columns;
  Vector<Weight> x;
  Vector<Sum> of_b;  ///< the sums of those columns, if they are known
  Vector<Sum> of_old;
  Index old_rows = 0;
  double least = 0;      ///< unless it is 0, a column of B above this weighs as much as any other
  Index b_rows = 0;      ///< that `of_b` has
  bool sampled = false;  ///< B has more
  Findings* findings = nullptr;

  GRIDGEMM_SHARED void operator()(Index page, Index j, auto /*atomics*/) const {
    const Sum column = of_b.or_zero(page, j);
    if (column.tainted() || (of_old.exists() && of_old(page, j).nonfinite == old_rows)) {
      x(page, j) = Weight::dropped();
      return;
    }
    double entry = probe_entry(columns[j]);
    if (least > 0 && column.largest > 0) entry /= fmin(fmax(column.largest, least), 0x1p1000);
    if (sampled && column.largest == 0) findings->again = 1;
    if (b_rows > 1 && column.dominated()) findings->uneven = 1;
    x(page, j) = {{entry, 0}, fabs(entry)};
  }
};

GRIDGEMM_SHARED Weight weight_of(const Pages& inner, Index page, Index l) {
  if (inner.data == nullptr) return Weight::one();
  const Wide w = widened(inner, page, 0, l);
  if (w.magnitude() == 0) return Weight::dropped();
  return {w, is_finite(w) ? fmin(w.magnitude(), DBL_MAX) : double(NAN)};
}

/// Makes weights of sums, or of ones, times the user's weights.
struct Weigh : Extent {
  Vector<Sum> sums;
  Vector<Weight> weights;
  Vector<Sum> totals;  ///< if they exist, the weights are also added to these
  Pages inner;
  const Suspect* suspects = nullptr;
  bool by_norm = false;  ///< otherwise a weight has the size of its sum
  double least = 0;      ///< is added to that
  Vector<Sum> all;       ///< its one entry takes in the weights' sizes

  /// If set, NaN sets `again`, and so does a term above `most`.
  Findings* findings = nullptr;
  double most = HUGE_VAL;
  bool unscaled = false;  ///< the sums have columns of any scale, so a term that dominates sets `uneven`

  GRIDGEMM_SHARED void operator()(Index page, Index l, auto atomics) const {
    Weight weight = weight_of(inner, page_of(suspects, page), l);
    if (sums.exists() && !weight.drops()) {
      const Sum& sum = sums(page, l);
      const bool tainted = sum.tainted() || !(weight.size >= 0);
      if (findings != nullptr && (tainted || sum.largest * weight.size > most)) findings->again = 1;
      if (unscaled && sum.dominated()) findings->uneven = 1;
      const double size = (by_norm ? sum.norm_bound() : sum.size) * weight.size + least;
      weight = {sum.value.times(weight.value), tainted ? double(NAN) : size < DBL_MAX ? size : DBL_MAX};
    }
    weights(page, l) = weight;
    if (all.exists()) atomics.merge(all(page, 0), {weight.value, weight.size, weight.size});
    if (totals.exists()) totals(page, l).merge({weight.value, weight.size, weight.size});
  }
};

/// Adds a multiple of the largest size to each.
struct Widen : Extent {
  Vector<Weight> weights;
  Vector<Sum> all;
  double factor = 0;

  GRIDGEMM_SHARED void operator()(Index page, Index l, auto /*atomics*/) const {
    Weight& weight = weights(page, l);
    if (!weight.drops()) weight.size += fmin(factor * all(page, 0).largest, DBL_MAX - weight.size);
  }
};

/// Copies the suspects' rows, or with `down` those columns, as far as the block has them.
struct Fetch : Extent {
  Pages block;
  Runs lines;  ///< the numbers of the block's
  bool down = false;
  const Suspect* suspects = nullptr;
  Vector<Sum> sums;
  Vector<Sum> all;  ///< its one entry takes them in

  GRIDGEMM_SHARED void operator()(Index number, Index j, auto atomics) const {
    const auto [page, line] = suspects[number];
    const Index at = lines.count_below(line);
    if (at == lines.count || lines[at] != line) return;
    sums(number, j) = single_term(block, page, down ? j : at, down ? at : j);
    if (all.exists()) atomics.merge(all(number, 0), sums(number, j));
  }
};

/// Scores each row by its residual in Freivalds' test, over its size. A row that the test cannot judge gets
/// infinity.
struct RowResiduals : Extent {
  Rules rules;
  Vector<Sum> abx;
  Vector<Sum> old_x;
  Vector<Sum> cx;
  Index columns = 0;
  Vector<float> scores;

  GRIDGEMM_SHARED Assessment operator()(Index page, Index i, Findings& findings) const {
    const Sum ab = abx.or_zero(page, i);
    const Sum old = old_x.or_zero(page, i);
    const Sum c = cx(page, i);
    const Wide expected = rules.combined(ab, old);
    const double error = Wide{c.value.re - expected.re, c.value.im - expected.im}.magnitude();
    const double size = rules.alpha.magnitude() * ab.size + rules.beta.magnitude() * old.norm_bound();
    double score = error / fmax(fmax(size, c.norm_bound()), 0x1p-1000);
    const u32 misplaced = rules.skips_tainted ? c.met & Sum::kept_nonfinite : c.met;
    if (ab.tainted() || old.nonfinite == columns) {
      score = c.nonfinite == columns || rules.skips_tainted ? 0 : HUGE_VAL;
    } else if (old.tainted() || misplaced != 0 || !(size + c.size + error <= DBL_MAX)) {
      score = HUGE_VAL;
      if (old.tainted()) findings.again = 1;
    }
    scores(page, i) = float(score);
    return {.share = score};
  }
};

/// Judges entries that have been recomputed.
struct Entries : Extent {
  Rules rules;
  Vector<Sum> c;
  Vector<Sum> ab;
  Vector<Sum> old;
  Vector<Sum> squares;  ///< see Rules::assess_squares
  Vector<Sum> row;      ///< these two are the sums of A's row and of B's columns, for Rules::of_norms
  Vector<Sum> columns;

  GRIDGEMM_SHARED Assessment operator()(Index page, Index j, Findings& /*findings*/) const {
    if (squares.exists())
      return rules.assess_squares(c(page, j), squares(page, j), ab.or_zero(page, j), old.or_zero(page, j));
    const double norms = row.exists() ? row(page, 0).norm_bound() * columns(page, j).norm_bound() : 0;
    return rules.assess(c(page, j), ab.or_zero(page, j), old.or_zero(page, j), norms);
  }
};

/// Judges each entry of a result that has no B, and so one term. They count in the order in which they lie.
struct ScaledEntries : Extent {
  Rules rules;
  Pages a;
  Pages inner;
  Pages old;
  Pages c;

  GRIDGEMM_SHARED Assessment operator()(Index page, Index at, Findings& /*findings*/) const {
    const Index i = c.along_rows() ? at / c.cols : at % c.rows;
    const Index j = c.along_rows() ? at - i * c.cols : at / c.rows;
    Assessment found =
        rules.assess(single_term(c, page, i, j), single_term(a, page, i, j, weight_of(inner, page, j)),
                     single_term(old, page, i, j));
    found.row = i;
    found.column = j;
    return found;
  }
};

/// Runs one of those three, and keeps the worst.
template <class Judge>
struct Judging : Extent {
  Judge judge;
  Findings* findings = nullptr;

  GRIDGEMM_SHARED void operator()(Index page, Index i, auto atomics) const {
    const Assessment found = judge(page, i, *findings);
    if (found.share != 0) atomics.raise(findings->worst, Findings::key(found.share, page * count + i));
    if (!found.judged) findings->unjudged = 1;
  }
};

/// Follows it, with one entry.
template <class Judge>
struct Publish : Extent {
  Judge judge;
  Findings* findings = nullptr;
  Report* report = nullptr;

  GRIDGEMM_SHARED void operator()(Index /*page*/, Index /*i*/, auto /*atomics*/) const {
    const Index at = findings->position();
    const Assessment worst =
        judge.count == 0 ? Assessment{} : judge(at / judge.count, at % judge.count, *findings);
    *report = {*findings, worst};
  }
};

using Step =
    std::variant<Clear, MatVec, Probe, Weigh, Widen, Fetch, Judging<RowResiduals>, Judging<Entries>,
                 Judging<ScaledEntries>, Publish<RowResiduals>, Publish<Entries>, Publish<ScaledEntries>>;

/// Steps that run one after another. None is empty.
struct CheckSteps {
  std::vector<Step> all;
  double bytes_per_second = 0;  ///< if it is set, they take only as much of a GPU as that needs
};

}  // namespace gridgemm::detail::kernels
