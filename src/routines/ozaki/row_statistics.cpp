#include "routines/ozaki/row_statistics.hpp"

#include <bit>

#include "kernels/residue/magnitudes.hpp"
#include "routines/gemm/plan.hpp"
#include "runtime/row_scan.hpp"

namespace gridgemm::detail {
namespace {

using namespace kernels;
using Reference = RowStatistics::Reference;

/// Calls visit(first, lines) for as many of the matrix's rows at a time as a scan takes.
void for_each_stretch_of_rows(const Team& team, const Matrix& matrix,
                              const std::function<void(Index, const Matrix&)>& visit) {
  for (Index first = 0; first < matrix.rows(); first += longest_vector(team))
    visit(first, matrix.sub(first, 0, std::min(longest_vector(team), matrix.rows() - first), matrix.cols()));
}

/// Scans lines of any length, a stretch at a time. The results are valid until the next scan.
std::span<const RowStatistics> scan_lines(Team& team, const Matrix& lines, std::span<const int> references,
                                          Shifts shifts = {}, int direction = 1) {
  const Index stretch = longest_vector(team);
  const auto totals = scratch_vector<RowStatistics>(team, 0, lines.rows());
  const auto more = scratch_vector<RowStatistics>(team, 1, lines.rows());
  for (Index from = 0; from == 0 || from < lines.cols(); from += stretch) {
    const Index count = std::min(stretch, lines.cols() - from);
    const auto inputs = scratch_vector<std::int16_t>(team, 2, shifts.empty() ? 0 : count);
    for (Index l = 0; l < std::ssize(inputs); ++l) inputs[l] = std::int16_t(direction * shifts[from + l]);
    scan_rows<RowStatistics>(team, lines.sub(0, from, lines.rows(), count), inputs, from == 0 ? totals : more,
                             references);
    for (Index i = 0; from > 0 && i < lines.rows(); ++i) totals[i].merge(more[i]);
  }
  return totals;
}

/// Scans with one reference for all lines, and again if that leaves some line's sums too few bits. A line's
/// reference depends on no other line, so neither does its result.
std::span<const RowStatistics> scan_with_references(Team& team, const Matrix& lines,
                                                    const ScanOptions& options, std::span<int> references) {
  constexpr int headroom = 4;
  constexpr int fewest_bits = 13;
  const int square_bits = std::min((62 - int(std::bit_width(u64(lines.cols())))) / 2, RowStatistics::bits);
  const auto reference = [&](int top) {
    return std::bit_cast<int>(Reference{std::int16_t(top), std::int16_t(RowStatistics::bits - square_bits)});
  };
  const int guess = options.likely_top + headroom;
  std::ranges::fill(references, reference(guess));
  const auto results = scan_lines(team, lines, references, options.shifts, options.direction);
  bool again = false;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const int top = results[i].top();
    if (results[i].biased_top == 0 || (top <= guess && top >= guess - (square_bits - fewest_bits))) continue;
    references[i] = reference(top);
    again = true;
  }
  return again ? scan_lines(team, lines, references, options.shifts, options.direction) : results;
}

std::int16_t clamped(int logarithm) { return std::int16_t(std::clamp(logarithm, -32000, 32000)); }

/// Makes the lines' records, and counts them in the statistics. The first is line number `first`.
void summarize(std::span<const RowStatistics> rows, std::span<const int> references, Type type, Index first,
               Index band, std::span<Line> records, LineStatistics& statistics) {
  const int band_shift = std::countr_zero(u64(band));
  const int parts_per_element = is_complex(type) ? 2 : 1;
  Line worst = statistics.worst;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const RowStatistics& row = rows[i];
    const auto reference = std::bit_cast<Reference>(references[i]);
    const Index number = first + Index(i);
    Line& line = records[i];
    line = {.nonzeros = row.nonzeros,
            .block = std::uint8_t(number >> band_shift),
            .nonfinite = std::uint8_t(row.nonfinite)};
    statistics.nonfinite |= row.nonfinite;
    if (row.biased_top == 0) continue;
    const auto squares = double(std::int64_t(row.squares >> 1)) * 2 + 2;  // a signed word converts faster
    const int unit = reference.top - RowStatistics::bits;
    const int size = line.size = (log_above(squares) + 1) / 2 + log_steps * (reference.drop + unit);
    if (row.nonfinite != 0) continue;

    const int relative = log_steps * unit - size;
    const auto sum = double(std::int64_t(row.sum));
    const double parts = double(row.nonzeros) * parts_per_element;
    line.sum = clamped(rough_log_above(float(sum + parts)) + relative);
    line.largest = clamped(rough_log_above(float((double(row.largest) + 1) * parts_per_element)) + relative);
    line.last_bit = clamped(log_steps * row.stored_last_bit() - size);
    line.exact = clamped(size - log_steps * row.last_bit());
    line.magnitude_scale =
        std::int16_t(magnitude_scale(row.top() - unit, float(sum - row.largest), float(row.nonzeros)) - unit);

    worst.size = std::max(worst.size, size);
    worst.nonzeros = std::min(worst.nonzeros, row.nonzeros);
    worst.sum = std::max(worst.sum, line.sum);
    worst.largest = std::max(worst.largest, line.largest);
    worst.last_bit = std::max(worst.last_bit, line.last_bit);
    worst.exact = std::max(worst.exact, line.exact);
    const double per_square = 1 / squares;
    statistics.least_sum_squared =
        std::min(statistics.least_sum_squared, sum * sum * per_square * power_of_two(-2 * reference.drop));
    // In a very long line the rounding can be most of the size, but the largest part is still in the norm.
    const auto largest = double(row.largest >> reference.drop);
    statistics.coarseness =
        std::max(statistics.coarseness, std::min(parts * per_square, 1 - largest * largest * per_square));
    if (const int span = ((size + log_steps - 1) >> log_shift) - row.bottom() + 1; span > statistics.span) {
      statistics.span = span;
      statistics.widest_line = number;
    }
    LineStatistics::Band& lines = statistics.bands[number >> band_shift];
    lines.exact = std::max<int>(lines.exact, line.exact);
    ++lines.sizes[size & (log_steps - 1)];
  }
  statistics.worst = worst;
}

constexpr std::int16_t no_top = INT16_MIN;

std::vector<std::int16_t> tops_of_rows(Team& team, const Matrix& matrix) {
  std::vector<std::int16_t> tops;
  for_each_stretch_of_rows(team, matrix, [&](Index /*first*/, const Matrix& lines) {
    const auto unused = scratch_vector<int>(team, 3, lines.rows());
    std::ranges::fill(unused, 0);
    for (const RowStatistics& row : scan_lines(team, lines, unused))
      tops.push_back(row.biased_top == 0 ? no_top : std::int16_t(row.top()));
  });
  return tops;
}

}  // namespace

LineStatistics scan_lines(Team& team, const Matrix& matrix, const ScanOptions& options) {
  LineStatistics statistics;
  statistics.bands.resize(ceil_div(matrix.rows(), options.band));
  std::vector<Runs> owned;
  team.comm().agree([&] {
    Index count = 0;
    for (const Worker& worker : team.workers())
      count += owned.emplace_back(matrix.layout().share(worker.number()).rows).count;
    statistics.reservation = team.host_budget().reserve(count * line_record_bytes);
    for (const Runs& mine : owned) statistics.records.emplace_back(mine.count);
  });

  for_each_stretch_of_rows(team, matrix, [&](Index first, const Matrix& lines) {
    const Index count = lines.rows();
    const auto references = scratch_vector<int>(team, 3, count);
    const auto rows = scan_with_references(team, lines, options, references);
    const auto records = scratch_vector<Line>(team, 1, count);
    summarize(rows, references, matrix.type(), first, options.band, records, statistics);
    for (std::size_t w = 0; w < owned.size(); ++w) {
      const Runs here = owned[w].within(first, first + count);
      Line* target = statistics.records[w].data() + owned[w].count_below(first);
      for (Index i = 0; i < here.count; ++i) target[i] = records[here[i] - first];
    }
  });
  return statistics;
}

std::vector<std::int16_t> balancing_shifts(Team& team, const Matrix& a, const Matrix& b) {
  constexpr int widest = 1100;
  const Index k = a.cols();
  if (k > longest_balanced_k) return {};
  const std::vector<std::int16_t> of_a = tops_of_rows(team, a.transposed());
  const std::vector<std::int16_t> of_b = tops_of_rows(team, b);
  const auto has_terms = [&](Index l) { return of_a[l] != no_top && of_b[l] != no_top; };

  // What all k have in common is left to the lines' own scales, and a bit either way is noise.
  Index apart = 0;
  Index count = 0;
  for (Index l = 0; l < k; ++l) {
    apart += has_terms(l) ? of_b[l] - of_a[l] : 0;
    count += has_terms(l) ? 1 : 0;
  }
  if (count == 0) return {};
  const auto common = int(std::lround(double(apart) / double(count)));
  std::vector<std::int16_t> shifts(k);
  int top_a = no_top;
  int top_b = no_top;
  for (Index l = 0; l < k; ++l) {
    if (!has_terms(l)) continue;
    shifts[l] = std::int16_t(std::clamp((of_b[l] - of_a[l] - common) / 2, -widest, widest));
    top_a = std::max(top_a, of_a[l] + shifts[l]);
    top_b = std::max(top_b, of_b[l] - shifts[l]);
  }
  // Elements that meet only zeros must just not dwarf the others.
  for (Index l = 0; l < k; ++l) {
    if (!has_terms(l))
      shifts[l] =
          std::int16_t(std::clamp(of_b[l] - top_b, 0, widest) - std::clamp(of_a[l] - top_a, 0, widest));
  }
  if (std::ranges::count(shifts, 0) == k) shifts.clear();
  return shifts;
}

}  // namespace gridgemm::detail
