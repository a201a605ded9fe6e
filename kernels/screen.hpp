#pragma once

#include "kernels/residue/bits.hpp"
#include "kernels/row_sums.hpp"

// The residual check of a product that lies on one device, run there from end to end. It takes the steps of
// check_product on data that is finite, and clears only what that would pass. It never fails a result: what
// it cannot clear goes to check_product, which names the entry at fault.

namespace gridgemm::detail::kernels {

struct Screen {
  View a;  ///< these four are plain
  View b;
  View old_c;  ///< not read when beta is 0
  View c;
  Wide alpha;
  Wide beta;
  double suspicious = 0;  ///< a row with a larger residual is recomputed
  double row_limit = 0;
  double entry_limit = 0;
  double norm_weight = 0;  ///< an entry's size gains this times the norms of its row of A and its column of B
  double scale = 1;        ///< multiplies the residual that is published
  std::byte* workspace = nullptr;  ///< of screen_bytes()
  double* residual = nullptr;      ///< pinned; infinite if the result is not cleared
};

/// Numbers that are not negative sort as their bits do.
struct Findings {
  u64 row = 0;      ///< the worst row's residual, as a float, above its number
  u64 entry = 0;    ///< the worst residual in that row
  u64 largest = 0;  ///< of the sizes of B x, if there is a `norm_weight`
};

constexpr Index screen_bytes(Index n, Index k) {
  return round_up(Index(sizeof(Findings)) + (n + k) * Index(sizeof(Weight)), 256);
}

/// The passes, each of which needs all of the one before. `Crew` is the threads that share one:
///
///     bands(lines, work)          work(band) for some bands of lines, and other crews take the rest
///     sum(slot, view, band, w)    the sums of a band of rows, under weights w(column), in one of three slots
///     each(band, work)            work(line, position in the band)
///     raise(target, value)        target = max(target, value)
template <class E, class Crew>
class ScreenPasses {
 public:
  static constexpr int count = 5;

  GRIDGEMM_SHARED ScreenPasses(const Screen& screen, Crew& crew)
      : s_(screen),
        crew_(crew),
        findings_(reinterpret_cast<Findings*>(screen.workspace)),
        x_(reinterpret_cast<Weight*>(findings_ + 1)),
        bx_(x_ + screen.c.cols.count),
        adds_(screen.beta.re != 0 || screen.beta.im != 0) {}

  GRIDGEMM_SHARED void run(int pass) {
    if (pass == 0) draw_probe();
    if (pass == 1) multiply_probe();
    if (pass == 2) compare_rows();
    if (pass == 3 && doubtful()) recompute_row();
    if (pass == 4) publish();
  }

 private:
  struct Listed {
    const Weight* weights;
    double added_size = 0;
    GRIDGEMM_SHARED Weight operator()(Index j) const {
      return {weights[j].value, weights[j].size + added_size};
    }
  };

  struct Ones {
    GRIDGEMM_SHARED Weight operator()(Index /*j*/) const { return {{1, 0}, 1}; }
  };

  GRIDGEMM_SHARED void draw_probe() {
    crew_.bands(s_.c.cols.count, [&](const Runs& band) {
      const RowSum* columns = adds_ ? nullptr : crew_.sum(0, s_.b.transposed(), band, Ones{});
      crew_.each(band, [&](Index j, int at) {
        x_[j] = probe_weight(j, adds_ ? 0 : columns[at].largest);
        if (j == 0) *findings_ = {};
      });
    });
  }

  GRIDGEMM_SHARED void multiply_probe() {
    crew_.bands(s_.b.rows.count, [&](const Runs& band) {
      const RowSum* sums = crew_.sum(0, s_.b, band, Listed{x_});
      crew_.each(band, [&](Index l, int at) {
        bx_[l] = {sums[at].value, sums[at].irregular > 0 ? HUGE_VAL : sums[at].norm_bound()};
        if (s_.norm_weight > 0) crew_.raise(findings_->largest, same_bits<u64>(bx_[l].size));
      });
    });
  }

  GRIDGEMM_SHARED void compare_rows() {
    crew_.bands(s_.c.rows.count, [&](const Runs& band) {
      const RowSum* abx =
          crew_.sum(0, s_.a, band, Listed{bx_, s_.norm_weight * same_bits<double>(findings_->largest)});
      const RowSum* cx = crew_.sum(1, s_.c, band, Listed{x_});
      const RowSum* old_x = adds_ ? crew_.sum(2, s_.old_c, band, Listed{x_}) : nullptr;
      crew_.each(band, [&](Index i, int at) {
        const RowSum old = adds_ ? old_x[at] : RowSum{};
        const auto ratio = float(residual(cx[at], abx[at], old, old.norm_bound()));
        crew_.raise(findings_->row, u64{same_bits<u32>(ratio)} << 32 | u64(i));
      });
    });
  }

  GRIDGEMM_SHARED void recompute_row() {
    const auto row = Index(u32(findings_->row));
    crew_.bands(s_.c.cols.count, [&](const Runs& band) {
      const RowSum* ab = crew_.sum(0, s_.b.transposed(), band, [&](Index l) {
        const RowSum a = entry(s_.a, row, l);
        return Weight{a.value, a.size};
      });
      const bool normwise = s_.norm_weight > 0;
      const RowSum* columns = normwise ? crew_.sum(1, s_.b.transposed(), band, Ones{}) : nullptr;
      const RowSum* whole_row = normwise ? crew_.sum(2, s_.a, Runs::range(row, 1), Ones{}) : nullptr;
      crew_.each(band, [&](Index j, int at) {
        const RowSum old = adds_ ? entry(s_.old_c, row, j) : RowSum{};
        RowSum product = ab[at];
        if (normwise) product.size += s_.norm_weight * whole_row->norm_bound() * columns[at].norm_bound();
        crew_.raise(findings_->entry, same_bits<u64>(residual(entry(s_.c, row, j), product, old, old.size)));
      });
    });
  }

  GRIDGEMM_SHARED void publish() {
    crew_.bands(1, [&](const Runs& band) {
      crew_.each(band, [&](Index, int) {
        const double worst = doubtful() ? same_bits<double>(findings_->entry) : worst_row();
        *s_.residual = worst <= (doubtful() ? s_.entry_limit : s_.suspicious) ? s_.scale * worst : HUGE_VAL;
      });
    });
  }

  [[nodiscard]] GRIDGEMM_SHARED double worst_row() const {
    return same_bits<float>(u32(findings_->row >> 32));
  }
  [[nodiscard]] GRIDGEMM_SHARED bool doubtful() const {
    return worst_row() > s_.suspicious && worst_row() <= s_.row_limit;
  }

  static GRIDGEMM_SHARED RowSum entry(const View& view, Index i, Index j) {
    RowSum sum;
    sum.add(elements<E>(view)[view.offset(i, j)].conjugated_if(view.conjugate), {{1, 0}, 1});
    return sum;
  }

  /// How far `c` is from alpha * ab + beta * old, relative to their size.
  [[nodiscard]] GRIDGEMM_SHARED double residual(const RowSum& c, const RowSum& ab, const RowSum& old,
                                                double old_size) const {
    const Wide product = s_.alpha.times(ab.value);
    const Wide added = s_.beta.times(old.value);
    const double error =
        Wide{c.value.re - product.re - added.re, c.value.im - product.im - added.im}.magnitude();
    const double size = s_.alpha.magnitude() * ab.size + s_.beta.magnitude() * old_size;
    if (c.irregular + ab.irregular + old.irregular > 0 || !(size + error <= DBL_MAX)) return HUGE_VAL;
    return error == 0 ? 0 : error / size;
  }

  const Screen& s_;
  Crew& crew_;
  Findings* findings_;
  Weight* x_;
  Weight* bx_;
  bool adds_;
};

}  // namespace gridgemm::detail::kernels
