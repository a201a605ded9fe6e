#include "engine/survey.hpp"

#include "engine/row_scan.hpp"

namespace gridgemm::detail {
namespace {

using namespace kernels;

/// Scans lines of any length, a stretch at a time. Its results are in scratch vector `number`.
template <class Result>
std::span<Result> scan_lines(Team& team, const Matrix& lines, std::span<const typename Result::Input> inputs,
                             Index number) {
  const Index stretch = longest_vector(team);
  const auto totals = scratch_vector<Result>(team, number, lines.rows());
  const auto more = scratch_vector<Result>(team, 0, lines.rows());
  for (Index from = 0; from == 0 || from < lines.cols(); from += stretch) {
    scan_rows(team, lines.sub(0, from, lines.rows(), std::min(stretch, lines.cols() - from)), inputs,
              from == 0 ? totals : more);
    for (Index i = 0; from > 0 && i < lines.rows(); ++i) totals[i].merge(more[i]);
  }
  return totals;
}

int spread_of(int size, const RowRange& range, const RowSizes& sizes, Index k) {
  for (int level = 0; level < RowSizes::levels; ++level) {
    if (4 * Index{sizes.at_least[level]} >= 3 * k)
      return size - log_steps * (range.top() - RowSizes::drop(level));
  }
  return Survey::unbounded;
}

}  // namespace

int log_above(double x) {
  // Each step's threshold, 2^(2^-i), is rounded down.
  constexpr std::array roots{1.4142135623, 1.1892071150, 1.0905077326, 1.0442737824, 1.0218971486};
  static_assert(log_steps == 1 << roots.size());
  const Parts parts(x);
  const double fraction = double(parts.mantissa) * 0x1p-52;
  double reached = 1;
  int steps = parts.top - 1;
  for (const double root : roots) {
    const bool beyond = fraction >= reached * root;
    reached *= beyond ? root : 1;
    steps = 2 * steps + (beyond ? 1 : 0);
  }
  return steps + 1;
}

Survey survey_rows(Team& team, const Matrix& matrix, double tolerance) {
  Survey survey;
  std::vector<Runs> owned;
  team.comm().agree([&] {
    Index count = 0;
    for (const Worker& worker : team.workers())
      count += owned.emplace_back(matrix.layout().share(worker.number()).rows).count;
    survey.charge = team.host_ledger().charge(count * line_record_bytes);
    for (const Runs& mine : owned) survey.records.emplace_back(mine.count);
  });

  const int allowance = tolerance > 0 ? log_above(1 / tolerance) : Survey::unbounded;
  for (Index first = 0; first < matrix.rows(); first += longest_vector(team)) {
    const Index count = std::min(longest_vector(team), matrix.rows() - first);
    const Matrix lines = matrix.sub(first, 0, count, matrix.cols());
    const auto ranges = scan_lines<RowRange>(team, lines, {}, 1);
    const auto tops = scratch_vector<int>(team, 2, count);
    std::ranges::transform(ranges, tops.begin(), &RowRange::top);
    const auto sizes = scan_lines<RowSizes>(team, lines, tops, 3);

    const auto records = scratch_vector<Line>(team, 2, count);
    for (Index i = 0; i < count; ++i) {
      const RowRange& range = ranges[i];
      const int size = range.all_zero() ? 0
                                        : (log_above(double(sizes[i].squares)) + 1) / 2 +
                                              log_steps * (range.top() - RowSizes::bits);
      records[i] = Line::of(size, range.irregular);
      survey.irregular |= range.irregular;
      if (range.all_zero() || range.irregular != 0) continue;
      const int exact = size - log_steps * range.last_bit();
      survey.exact = std::max(survey.exact, exact);
      survey.relative =
          std::max(survey.relative, std::min(exact, size - log_steps * (range.bottom() - 1) + allowance));
      survey.spread = std::max(survey.spread, spread_of(size, range, sizes[i], matrix.cols()));
      if (const int span = ((size + log_steps - 1) >> 5) - range.bottom() + 1; span > survey.span) {
        survey.span = span;
        survey.widest_line = first + i;
      }
    }
    for (std::size_t w = 0; w < owned.size(); ++w) {
      const Runs here = owned[w].within(first, first + count);
      Line* target = survey.records[w].data() + owned[w].count_below(first);
      for (Index i = 0; i < here.count; ++i) target[i] = records[here[i] - first];
    }
  }
  return survey;
}

}  // namespace gridgemm::detail
