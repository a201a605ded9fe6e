#include "verify/check.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "engine/row_scan.hpp"
#include "verify/screen.hpp"

namespace gridgemm::detail {
namespace {

using kernels::RowSum;
using kernels::Weight;

constexpr Weight one{{1, 0}, 1};

Scalar value(const RowSum& sum) { return {sum.value.re, sum.value.im}; }

void merge(std::span<RowSum> totals, std::span<const RowSum> more) {
  for (std::size_t i = 0; i < totals.size(); ++i) totals[i].merge(more[i]);
}

/// Checks a block of C whose sides are short enough for scan_rows.
class BlockCheck {
 public:
  BlockCheck(Team& team, const Product& whole, const Share& block, const Tolerance& tolerance,
             Verdict& verdict)
      : team_(team),
        p_(whole),
        block_(block),
        tolerance_(tolerance),
        verdict_(verdict),
        m_(block.rows.count),
        n_(block.cols.count),
        k_(whole.alpha == 0.0 ? 0 : whole.a.cols()) {
    p_.a = whole.a.sub(block.rows.start, 0, m_, k_);
    p_.b = whole.b.sub(0, block.cols.start, k_, n_);
    p_.c = whole.c.sub(block.rows.start, block.cols.start, m_, n_);
    if (p_.beta != 0.0) p_.old_c = whole.old_c.sub(block.rows.start, block.cols.start, m_, n_);
  }

  void run(const Progress& progress) {
    Suspects found = suspects(false, progress);
    recompute(found.rows);
    // Rows with NaN in the old C escape that vector. Another, which leaves those columns out, covers the
    // rest.
    if (found.with_old_nan > 0 && verdict_.ok) {
      found = suspects(true, [](double /*fraction*/) {});
      recompute(found.rows);
    }
    verdict_.unchecked_rows += found.left_over;
  }

 private:
  struct Suspects {
    std::array<Index, 11> rows{};  ///< to recompute; -1 for none
    Index with_old_nan = 0;
    Index left_over = 0;  ///< rows that the vector could not judge in full, beyond those
  };

  /// Valid until the next pass.
  std::span<const RowSum> pass(const Matrix& matrix, std::span<const Weight> weights) {
    const auto sums = scratch_vector<RowSum>(team_, 0, matrix.rows());
    scan_rows(team_, matrix, weights, sums);
    return sums;
  }

  void add_pass(const Matrix& matrix, std::span<const Weight> weights, std::span<RowSum> sums, bool first) {
    first ? scan_rows(team_, matrix, weights, sums) : merge(sums, pass(matrix, weights));
  }

  std::span<const Weight> ones(Index count) {
    const auto weights = scratch_vector<Weight>(team_, 1, count);
    std::ranges::fill(weights, one);
    return weights;
  }

  std::span<const RowSum> column_pass(const Matrix& matrix) {
    return pass(matrix.transposed(), ones(matrix.rows()));
  }

  /// For sums over the stretches of k, of which the first sets them.
  std::span<RowSum> totals(Index length) {
    const auto sums = scratch_vector<RowSum>(team_, 2, length);
    if (k_ == 0) std::ranges::fill(sums, RowSum{});
    return sums;
  }

  void for_each_stretch(Index length, const std::function<void(Index, Index)>& visit) const {
    for (Index from = 0; from < k_; from += length) visit(from, std::min(length, k_ - from));
  }

  struct Probe {
    std::span<Weight> x;
    double total = 0;       ///< of its sizes
    double nan_in_b = 0;    ///< columns that are left out, as a NaN or an infinity in B fills them
    double nan_in_old = 0;  ///< and others, that hold one in the old C
  };

  Probe make_probe(bool without_old_nan) {
    const auto columns = totals(n_);
    for_each_stretch(longest_vector(team_), [&](Index from, Index count) {
      add_pass(p_.b.sub(from, 0, count, n_).transposed(), ones(count), columns, from == 0);
    });
    const auto old = without_old_nan ? column_pass(p_.old_c) : std::span<const RowSum>();
    Probe probe{scratch_vector<Weight>(team_, 3, n_)};
    for (Index j = 0; j < n_; ++j) {
      probe.x[j] = kernels::probe_weight(block_.cols[j], p_.beta == 0.0 ? columns[j].largest : 0);
      if (columns[j].irregular > 0 || (without_old_nan && old[j].irregular > 0)) {
        (columns[j].irregular > 0 ? probe.nan_in_b : probe.nan_in_old) += 1;
        probe.x[j] = {};
      }
      probe.total += probe.x[j].size;
    }
    return probe;
  }

  /// All ranks get rank 0's answer, as their sums may differ in the last bit.
  Suspects suspects(bool without_old_nan, const Progress& progress) {
    const Probe probe = make_probe(without_old_nan);
    progress(0.25);
    const auto abx = totals(m_);
    for_each_stretch(longest_vector(team_), [&](Index from, Index count) {
      const auto bx = scratch_vector<Weight>(team_, 1, count);
      std::ranges::transform(pass(p_.b.sub(from, 0, count, n_), probe.x), bx.begin(), [](const RowSum& sum) {
        return Weight{sum.value, sum.norm_bound()};
      });
      if (const double weight = tolerance_.norm_weight(); weight > 0) {
        // A row's size then grows with its norm, so that the errors which the slack allows hide no other.
        const double added = weight * std::ranges::max(bx, {}, &Weight::size).size;
        for (Weight& entry : bx) entry.size += added;
      }
      add_pass(p_.a.sub(0, from, m_, count), bx, abx, from == 0);
    });
    progress(0.75);
    const auto old_sums = scratch_vector<RowSum>(team_, 1, p_.beta == 0.0 ? 0 : m_);
    if (p_.beta != 0.0) scan_rows(team_, p_.old_c, probe.x, old_sums);
    const auto cx = pass(p_.c, probe.x);

    Suspects found;
    // Kept normal, as arithmetic on subnormals is very slow.
    const double underflow = std::max(tolerance_.underflow(p_.alpha) * probe.total, DBL_MIN);
    std::vector<std::tuple<bool, double, Index>>
        unclear;  // the smallest are the least likely to have overflowed
    std::array<std::pair<double, Index>, 3> worst{};
    for (Index i = 0; i < m_; ++i) {
      if (abx[i].irregular > 0 && cx[i].irregular == double(n_)) continue;
      const RowSum old_x = old_sums.empty() ? RowSum{} : old_sums[i];
      const double size = magnitude(p_.alpha) * abx[i].size +
                          (old_sums.empty() ? 0 : magnitude(p_.beta) * old_x.norm_bound());
      const double error =
          magnitude(value(cx[i]) - p_.alpha * value(abx[i]) - p_.beta * value(old_x)) - underflow;
      const bool nan_accounted = abx[i].irregular == 0 &&
                                 cx[i].irregular >= std::max(probe.nan_in_b, old_x.irregular) &&
                                 cx[i].irregular <= probe.nan_in_b + old_x.irregular;
      if (!nan_accounted || !std::isfinite(size + error)) {
        unclear.emplace_back(false, std::isnan(size) ? HUGE_VAL : size, i);
      } else if (old_x.irregular > 0 && !without_old_nan) {
        ++found.with_old_nan;
      } else {
        if (old_x.irregular > 0 && cx[i].irregular < probe.nan_in_b + probe.nan_in_old)
          unclear.emplace_back(true, size, i);
        if (error > worst.back().first * size) {
          worst.back() = {error / size, i};
          std::sort(worst.rbegin(), worst.rend());
        }
      }
    }

    found.rows.fill(-1);
    std::sort(unclear.begin(), unclear.end());
    const std::size_t taken = std::min(unclear.size(), found.rows.size() - worst.size());
    for (std::size_t i = 0; i < taken; ++i) found.rows.at(worst.size() + i) = std::get<2>(unclear[i]);
    found.left_over = Index(unclear.size() - taken);
    for (std::size_t i = 0; i < worst.size(); ++i) {
      if (worst.at(i).first > (i == 0 ? tolerance_.suspicious() : tolerance_.row_limit()))
        found.rows.at(i) = worst.at(i).second;
    }
    if (found.rows[0] < 0) verdict_.residual = std::max(verdict_.residual, worst[0].first);
    check_mpi(MPI_Bcast(&found, sizeof found, MPI_BYTE, 0, team_.comm().get()), "MPI_Bcast");
    return found;
  }

  void recompute(std::span<const Index> rows) {
    for (const Index row : rows) {
      if (row >= 0 && verdict_.ok) recompute(row);
    }
  }

  void recompute(Index row) {
    // Sums over stretches of k bound the partial sums, in whatever order the product took the stretches.
    const Index stretches = is_double(p_.c.type()) ? 1 : 64;
    const auto ab = totals(n_);
    std::vector<double> stretch_sums(n_);
    std::vector<double> largest_stretch(n_);
    RowSum whole_row;
    std::vector<RowSum> whole_columns(tolerance_.slack().normwise > 0 ? n_ : 0);
    const Index length = std::min(longest_vector(team_), std::max<Index>(ceil_div(k_, stretches), 256));
    for_each_stretch(length, [&](Index from, Index count) {
      const auto a = scratch_vector<Weight>(team_, 3, count);
      std::ranges::transform(column_pass(p_.a.sub(row, from, 1, count)), a.begin(), [&](const RowSum& entry) {
        whole_row.merge(entry);
        return Weight{entry.value, entry.size};
      });
      if (tolerance_.slack().normwise > 0) merge(whole_columns, column_pass(p_.b.sub(from, 0, count, n_)));
      const auto part = pass(p_.b.sub(from, 0, count, n_).transposed(), a);
      if (from == 0) std::ranges::fill(ab, RowSum{});
      merge(ab, part);
      for (Index j = 0; j < n_; ++j) {
        stretch_sums[j] += magnitude(value(part[j]));
        largest_stretch[j] = std::max(largest_stretch[j], part[j].size);
      }
    });
    // A single row's column sums are its entries.
    const auto old = scratch_vector<RowSum>(team_, 3, n_);
    std::ranges::fill(old, RowSum{});
    if (p_.beta != 0.0) merge(old, column_pass(p_.old_c.sub(row, 0, 1, n_)));
    const auto c = column_pass(p_.c.sub(row, 0, 1, n_));

    const double underflow = tolerance_.underflow(p_.alpha);
    for (Index j = 0; j < n_ && verdict_.fault.empty(); ++j) {
      const Scalar expected = p_.alpha * value(ab[j]) + p_.beta * value(old[j]);
      const double old_size = magnitude(p_.beta) * old[j].size;
      const double size = magnitude(p_.alpha) * ab[j].size + old_size;
      const auto fault = [&](double residual, const std::string& is, const std::string& should_be) {
        verdict_.residual = residual;
        verdict_.fault = fmt::format("entry ({}, {}), counting from 0, is {}, but should be {}",
                                     block_.rows[row], block_.cols[j], is, should_be);
      };
      if (whole_row.irregular + ab[j].irregular + old[j].irregular > 0) {
        if (c[j].irregular == 0) fault(HUGE_VAL, to_string(value(c[j])), "NaN or infinite, as an input is");
      } else if (c[j].irregular > 0) {
        if (!tolerance_.may_overflow(std::max(size, ab[j].size)))
          fault(HUGE_VAL, "NaN or infinite", to_string(expected));
      } else {
        const double error = magnitude(value(c[j]) - expected) - underflow;
        const double partial = magnitude(p_.alpha) * (stretch_sums[j] + largest_stretch[j]) + old_size;
        const double norms =
            whole_columns.empty() ? 0 : whole_row.norm_bound() * whole_columns[j].norm_bound();
        const double allowed =
            tolerance_.allowed(size, partial) + magnitude(p_.alpha) * tolerance_.added(ab[j].size, norms);
        const double residual = error / allowed * verdict_.tolerance;
        if (residual > verdict_.tolerance)
          fault(residual, to_string(value(c[j])), to_string(expected));
        else if (residual > verdict_.residual)
          verdict_.residual = residual;
      }
    }
    verdict_.fault = team_.comm().broadcast(verdict_.fault);
    verdict_.ok = verdict_.fault.empty();
  }

  Team& team_;
  Product p_;
  Share block_;
  const Tolerance& tolerance_;
  Verdict& verdict_;
  Index m_;
  Index n_;
  Index k_;
};

/// Of a product that lies on the device of a team's only worker.
std::optional<Verdict> screen_in_place(Team& team, const Product& p, const Slack& slack) {
  const Matrix& old_c = p.beta == 0.0 ? p.c : p.old_c;
  const bool in_place =
      std::max({p.a.residence(), p.b.residence(), old_c.residence(), p.c.residence()}) == Residence::device;
  if (team.size() > 1 || slack.relative > 0 || !in_place || p.c.rows() * p.c.cols() == 0 ||
      !std::in_range<std::uint32_t>(p.c.rows()) ||
      kernels::screen_bytes(p.c.cols(), p.a.cols()) > device_chunks * team.chunk()) {
    return std::nullopt;
  }
  Worker& worker = team.workers().front();
  auto* residual = reinterpret_cast<double*>(team.take_slot(worker).data);
  team.run([&] {
    start_screen(worker.device(), p.alpha, p.a.first_share(), p.b.first_share(), p.beta, old_c.first_share(),
                 p.c.first_share(), worker.stage(Queue::load), residual, slack);
  });
  return screened(*residual, p.c.type(), p.a.cols(), slack);
}

}  // namespace

Verdict check_product(Team& team, const Product& product, const Slack& slack, const Progress& progress) {
  if (const auto cleared = screen_in_place(team, product, slack)) {
    if (progress) progress(1);
    return *cleared;
  }
  const Tolerance tolerance(product.c.type(), product.a.cols(), slack);
  Verdict verdict{.tolerance = tolerance.bound()};

  const Index side = longest_vector(team);
  const Runs rows = Runs::range(0, product.c.rows());
  const Runs cols = Runs::range(0, product.c.cols());
  const Index across = ceil_div(cols.count, side);
  const Index blocks = ceil_div(rows.count, side) * across;
  for (Index i = 0; i < blocks && verdict.ok; ++i) {
    const Share block{rows.slice(i / across * side, side), cols.slice(i % across * side, side)};
    BlockCheck(team, product, block, tolerance, verdict).run([&](double fraction) {
      if (progress) progress((double(i) + fraction) / double(blocks));
    });
  }
  verdict.residual = team.comm().max(verdict.residual);
  if (progress) progress(1);
  return verdict;
}

}  // namespace gridgemm::detail
