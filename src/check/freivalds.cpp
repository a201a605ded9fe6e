#include "check/freivalds.hpp"

#include <cstring>

#include "check/recompute.hpp"

namespace gridgemm::detail {
namespace {

using kernels::Extent;
using LocalWorker = Site::LocalWorker;

struct Scored {
  kernels::Suspect suspect;
  float score;
};

/// Of each page, keeps the worst rows if they stand out, and all that the test could not judge.
void keep_suspects(std::vector<Scored>& rows, double conspicuous) {
  std::ranges::sort(rows, {},
                    [](const Scored& x) { return std::tuple(x.suspect.page, -x.score, x.suspect.row); });
  Index page = -1;
  int place = 0;
  std::erase_if(rows, [&](const Scored& x) {
    if (std::exchange(page, x.suspect.page) != page) place = 0;
    if (std::isinf(x.score)) return false;
    return ++place > (x.score > conspicuous ? 3 : 1);
  });
}

}  // namespace

/// C is taken in blocks, whose vectors fit the site's memory.
class Freivalds::Test {
 public:
  Test(Site& site, const Claim& claim)
      : vectors_(site, claim),
        claim_(claim),
        lengths_(stretch_lengths(site, claim)),
        whole_{{vectors_.rows(Role::a), vectors_.rows(Role::old_c), vectors_.rows(Role::c)},
               {vectors_.cols(Role::b), vectors_.cols(Role::old_c), vectors_.cols(Role::c)}},
        k_of_a_(vectors_.cols(Role::a)),
        k_of_b_(vectors_.rows(Role::b)),
        down_(claim.shape.m, lengths_.m, {&whole_.rows.c, &whole_.rows.factor, &whole_.rows.old}),
        across_(claim.shape.n, lengths_.n, {&whole_.cols.c, &whole_.cols.factor, &whole_.cols.old}),
        along_(claim.has(Role::b) ? claim.shape.k : 0, lengths_.k, {&k_of_b_, &k_of_a_}) {}

  void expect(const Slack& slack, double seconds) {
    tolerance_.emplace(claim_.type, claim_.shape.k, slack);
    const Index m = lengths_.m;
    const Index n = lengths_.n;
    const Index k = claim_.shape.k;
    const double elements = double(m + n) * double(k) + double(sampled_k()) * double(n) +
                            (claim_.has(Role::old_c) ? double(m) * double(n) : 0);
    const Site& site = vectors_.site();
    const double pace =
        seconds > 0 ? elements * double(size_of(claim_.type)) / site.workers / (0.8 * seconds) : 0;
    for (const auto& local : site.locals) {
      if (pace > local.device->check_rate_beside_gemm()) return;
    }
    vectors_.set_pace(pace);
    expect_block(0, false);
    vectors_.flush();
    vectors_.set_pace(0);
  }

  void start(const Slack& slack) {
    tolerance_.emplace(claim_.type, has_one_term() ? 1 : claim_.shape.k, slack);
    if (!has_one_term()) {
      if (!inquiry_) expect_block(0, false);
      return compare();
    }
    inquiry_.emplace(vectors_);
    start_scaled_entries(vectors_, *inquiry_, *tolerance_);
  }

  Finding finish(const std::function<void(double)>& progress) {
    Finding found{{.tolerance = tolerance_->bound()}};
    if (has_one_term()) return finish_scaled_entries(vectors_, *inquiry_, *tolerance_);
    const Index blocks = down_.count() * across_.count();
    for (Index number = 0; number < blocks && found.verdict.ok; ++number) {
      const auto test = [&](bool careful) {
        expect_block(number, careful);
        compare();
        return inquiry_->finish();
      };
      Inquiry::Result result = number == 0 ? inquiry_->finish() : test(false);
      if (result.again) result = test(true);
      // Where the vector may be blind to whole columns, one row of each page is recomputed in any case.
      const double suspicious = result.uneven ? 0 : tolerance_->suspicious(count_of(block_.cols.c));
      if (result.worst.share >= suspicious) {
        const std::vector<kernels::Suspect> rows = suspects(suspicious);
        vectors_.free_from(0);
        recompute(vectors_, *tolerance_, rows, block_.cols.c, block_.cols.factor, block_.cols.old, lengths_,
                  found);
      } else {
        found.verdict.residual = std::max(found.verdict.residual, result.worst.share);
      }
      if (progress) progress(double(number + 1) / double(blocks));
    }
    return found;
  }

 private:
  /// The rows of A, C0 and C; or the columns of B, C0 and C.
  struct Side {
    Ownership factor;
    Ownership old;
    Ownership c;

    [[nodiscard]] Side cut(const Stretches& stretches, Index number) const {
      return {stretches(factor, number), stretches(old, number), stretches(c, number)};
    }
  };
  struct Block {
    Side rows;
    Side cols;
  };

  [[nodiscard]] bool has_one_term() const { return claim_.has(Role::a) && !claim_.has(Role::b); }
  [[nodiscard]] Index pages(Role role) const { return claim_.pages_of(role); }
  [[nodiscard]] Index pages_if(Role role) const { return claim_.has(role) ? pages(Role::c) : 0; }

  /// The rows of B from which its columns' scales are first taken. All of a long k would cost too much beside
  /// a product with few rows. With an old C, the columns are not scaled.
  [[nodiscard]] Index sampled_k() const {
    return claim_.has(Role::old_c) ? 0 : std::min(claim_.shape.k, std::max<Index>(16 * claim_.shape.m, 4096));
  }

  /// The sums down the columns of B, over its first k rows.
  Sums columns_of_b(Index k) {
    if (k == 0 || !claim_.has(Role::b)) return {};
    Sums columns =
        vectors_.sums(block_.cols.factor, std::max(pages(Role::b), pages(Role::inner)), lengths_.n);
    const Ownership rows = Stretches(claim_.shape.k, k)(k_of_b_, 0);
    const Stretches stretches(k, claim_.has(Role::inner) ? lengths_.k : k);
    for (Index i = 0, used = vectors_.used(); i < stretches.count(); ++i, vectors_.free_from(used)) {
      const Sums ones{{stretches(rows, i), 0, 0, lengths_.k}};
      const Weights weights =
          claim_.has(Role::inner)
              ? vectors_.weigh(ones, pages(Role::inner), [](const LocalWorker&) { return kernels::Weigh{}; })
              : Weights{ones.where};
      vectors_.multiply(Role::b, weights, columns, {.down = true});
    }
    return columns;
  }

  /// The random vector, for the columns of B, C0 and C. At first it is scaled by a sample and expects no NaN.
  /// A careful one has seen all of B and C0.
  std::array<Weights, 3> draw(bool careful) {
    const Index k = careful ? claim_.shape.k : sampled_k();
    Sums of_b = columns_of_b(k);
    Sums of_old = vectors_.sums(block_.cols.old, careful ? pages(Role::old_c) : 0, lengths_.n);
    vectors_.multiply(Role::old_c, {block_.rows.old}, of_old, {.down = true});

    const Ownership& cols = block_.cols.c;
    const auto in_place = [&](const Ownership& other) { return other == cols || count_of(other) == 0; };
    const bool alike = in_place(block_.cols.factor) && in_place(block_.cols.old) && once(cols) == cols;
    const Runs range = Vectors::hull(cols);
    const auto gathered = [&](Sums& sums) {
      return alike || sums.pages == 0 ? std::vector<kernels::Sum>() : vectors_.gather(sums, range);
    };
    const std::array all{gathered(of_b), gathered(of_old)};

    const auto draw_for = [&](const Ownership& where) {
      for (std::size_t i = 0; Sums * sums : {&of_b, &of_old}) {
        if (sums->pages > 0) alike ? vectors_.start(*sums) : vectors_.scatter(all.at(i), range, *sums, where);
        ++i;
      }
      Weights x =
          vectors_.make<kernels::Weight>(where, std::max<Index>({of_b.pages, of_old.pages, 1}), lengths_.n);
      const double least = claim_.has(Role::old_c) ? 0 : is_double(claim_.type) ? 0x1p-800 : 0x1p-90;
      const Index old_rows = count_of(block_.rows.old);
      vectors_.for_each(x, [&](const LocalWorker& local, Extent extent) {
        const bool sampled = of_b.pages > 0 && k < claim_.shape.k;
        return kernels::Probe{extent,
                              where[local.worker],
                              x.at(local),
                              of_b.at(local),
                              of_old.at(local),
                              old_rows,
                              least,
                              k,
                              sampled,
                              inquiry_->findings(local)};
      });
      return x;
    };
    const Weights x = draw_for(cols);
    const auto x_for = [&](const Ownership& where) { return in_place(where) ? x : draw_for(where); };
    return {x_for(block_.cols.factor), x_for(block_.cols.old), x};
  }

  /// Issues A (B x) and C0 x.
  void expect_block(Index number, bool careful) {
    block_ = {whole_.rows.cut(down_, number / across_.count()),
              whole_.cols.cut(across_, number % across_.count())};
    vectors_.free_from(0);
    inquiry_.emplace(vectors_);
    const auto [x_of_b, x_of_old, x] = draw(careful);
    x_ = x;
    abx_ = vectors_.sums(block_.rows.factor, pages_if(Role::a), lengths_.m);
    old_x_ = vectors_.sums(block_.rows.old, pages_if(Role::old_c), lengths_.m);
    cx_ = vectors_.sums(block_.rows.c, pages(Role::c), lengths_.m);

    const Index y_pages = std::max({x.pages, pages(Role::b), pages(Role::inner)});
    const double norm_weight = tolerance_->norm_weight();
    const Sums largest = vectors_.scalars(norm_weight > 0 ? y_pages : 0);
    // A column that is far larger than its sample would hide the others.
    const double most = claim_.has(Role::old_c) || sampled_k() == claim_.shape.k ? HUGE_VAL : 256;
    for (Index i = 0, used = vectors_.used(); i < along_.count(); ++i, vectors_.free_from(used)) {
      Sums bx = vectors_.sums(along_(k_of_b_, i), y_pages, lengths_.k);
      vectors_.multiply(Role::b, x_of_b, bx);
      vectors_.complete(bx, along_(k_of_a_, i));
      const Weights y = vectors_.weigh(bx, y_pages, [&](const LocalWorker& local) {
        return kernels::Weigh{.by_norm = true,
                              .all = largest.at(local),
                              .findings = inquiry_->findings(local),
                              .most = most,
                              .unscaled = claim_.has(Role::old_c) && count_of(block_.cols.c) > 1};
      });
      // A row's size then grows with its norm, so that the errors which the slack allows hide no other.
      if (norm_weight > 0) {
        vectors_.for_each(y, [&](const LocalWorker& local, Extent extent) {
          return kernels::Widen{extent, y.at(local), largest.at(local), norm_weight};
        });
      }
      vectors_.multiply(Role::a, y, abx_);
    }
    vectors_.multiply(Role::old_c, x_of_old, old_x_);
  }

  /// Issues C x, and the residuals.
  void compare() {
    vectors_.multiply(Role::c, x_, cx_, {.floor = tolerance_->floor(claim_.alpha), .independent = true});
    const Ownership rows = once(block_.rows.c);
    for (Sums* sums : {&abx_, &old_x_, &cx_}) vectors_.complete(*sums, rows);
    scores_ = vectors_.make<float>(rows, pages(Role::c), lengths_.m);
    const kernels::Rules rules = tolerance_->rules(claim_.alpha, claim_.beta);
    const Index columns = count_of(block_.cols.c);
    inquiry_->start(rows, pages(Role::c), [&](const LocalWorker& local, Extent extent) {
      return kernels::RowResiduals{extent,        rules,   abx_.at(local),   old_x_.at(local),
                                   cx_.at(local), columns, scores_.at(local)};
    });
  }

  /// The rows to recompute, by page and row.
  std::vector<kernels::Suspect> suspects(double suspicious) {
    const Site& site = vectors_.site();
    std::vector<Scored> rows;
    std::vector<float> scores(scores_.pages * scores_.room);
    for (const LocalWorker& local : site.locals) {
      const Runs& own = scores_.where[local.worker];
      vectors_.download(local, scores_.at(local).data, scores.data(),
                        std::ssize(scores) * Index(sizeof(float)));
      for (Index page = 0; page < scores_.pages; ++page) {
        std::array<float, 3> worst{-1, -1, -1};  // so far, in rising order
        for (Index i = 0; i < own.count; ++i) {
          const float score = scores[page * scores_.room + i];
          if (score < float(suspicious) || score <= worst[0]) continue;
          rows.push_back({{page, own[i]}, score});
          if (std::isinf(score)) continue;
          worst[0] = score;
          std::ranges::sort(worst);
        }
      }
    }
    keep_suspects(rows, tolerance_->conspicuous());
    if (site.comm != nullptr) {
      const std::string own(reinterpret_cast<const char*>(rows.data()), rows.size() * sizeof(Scored));
      std::string all;
      for (const std::string& part : site.comm->all_gather(own)) all += part;
      rows.resize(all.size() / sizeof(Scored));
      std::memcpy(static_cast<void*>(rows.data()), all.data(), all.size());
      keep_suspects(rows, tolerance_->conspicuous());
    }
    std::vector<kernels::Suspect> result(rows.size());
    std::ranges::transform(rows, result.begin(), &Scored::suspect);
    std::ranges::sort(result, {}, [](const kernels::Suspect& x) { return std::pair(x.page, x.row); });
    return result;
  }

  Vectors vectors_;
  Claim claim_;
  Shape lengths_;
  Block whole_;
  Ownership k_of_a_;
  Ownership k_of_b_;
  Stretches down_;
  Stretches across_;
  Stretches along_;
  std::optional<Tolerance> tolerance_;

  // Of the block at hand.
  Block block_;
  std::optional<Inquiry> inquiry_;
  Weights x_;
  Sums abx_;
  Sums old_x_;
  Sums cx_;
  DistributedVector<float> scores_;
};

void keep_worse(Verdict& whole, const Verdict& part) {
  const Index unchecked_rows = whole.unchecked_rows + part.unchecked_rows;
  if (whole.ok && (!part.ok || part.residual * whole.tolerance >= whole.residual * part.tolerance))
    whole = part;
  whole.unchecked_rows = unchecked_rows;
}

Freivalds::Freivalds(Site& site, const Claim& claim) : test_(std::make_unique<Test>(site, claim)) {}
Freivalds::~Freivalds() = default;
void Freivalds::expect(const Slack& slack, double seconds) { test_->expect(slack, seconds); }
void Freivalds::start(const Slack& slack) { test_->start(slack); }
Finding Freivalds::finish(const std::function<void(double)>& progress) { return test_->finish(progress); }

}  // namespace gridgemm::detail
