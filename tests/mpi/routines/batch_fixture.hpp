#pragma once

#include <gmock/gmock.h>

#include "backend/page_kernels.hpp"
#include "core/error.hpp"
#include "driver/batches.hpp"
#include "runtime/host_array.hpp"
#include "tests/mpi/support.hpp"
#include "tests/random.hpp"

// A reference for batches, and their operands in any layout and memory.

namespace gridgemm::detail {

using testing::HasSubstr;
using Values = std::vector<Dense>;  ///< page by page

inline const Dense& page_of(const Values& values, Index page) {
  return values[values.size() == 1 ? 0 : page];
}

/// A batch, as values.
struct BatchCase {
  Values a;
  Values b;
  Values c;
  Values inner;
  std::optional<std::vector<Index>> rows;
  Scalar alpha = 1;
  Scalar beta = 0;
  Reduction reduce = Reduction::none;
  Index pages = 1;

  [[nodiscard]] Scalar entry(Index page, Index i, Index j) const {
    Scalar sum = 0;
    for (Index l = b.empty() ? j : 0; l < (b.empty() ? j + 1 : a[0].cols) && alpha != 0.0; ++l) {
      const Scalar weight = inner.empty() ? 1 : page_of(inner, page)(0, l);
      if (weight != 0.0) sum += page_of(a, page)(i, l) * weight * (b.empty() ? 1 : page_of(b, page)(l, j));
    }
    return alpha * sum + (beta == 0.0 ? 0 : beta * page_of(c, page)(i, c[0].cols == 1 ? 0 : j));
  }

  [[nodiscard]] Values expected() const {
    const Index kept = rows ? std::ssize(*rows) : a[0].rows;
    Values result;
    for (Index page = 0; page < pages; ++page) {
      result.emplace_back(reduce == Reduction::none ? kept : 1, (b.empty() ? a : b)[0].cols,
                          [&](Index i, Index j) {
                            if (reduce == Reduction::none) return entry(page, rows ? (*rows)[i] : i, j);
                            Scalar total = 0;
                            for (Index at = 0; at < kept; ++at) {
                              const Scalar value = entry(page, rows ? (*rows)[at] : at, j);
                              total += reduce == Reduction::sum ? value : std::norm(value);
                            }
                            return total;
                          });
    }
    return result;
  }
};

class BatchTest : public testing::Test {
 protected:
  void SetUp() override { team.reserve(64 * KiB); }

  Values integers(Index pages, Index rows, Index cols, Index most = 2) {
    Values values;
    while (std::ssize(values) < pages) {
      values.emplace_back(rows, cols, [&](Index, Index) {
        return rounded({double(random.between(-most, most)), double(random.between(-1, 1))}, type);
      });
    }
    return values;
  }

  /// Whole pages for each worker, or any tiles.
  Distribution any_layout(Index rows, Index cols, Index each, bool down) {
    const int workers = team.size();
    if (whole_pages || random.coin()) {
      const Axis along =
          Axis::cyclic(down ? rows : cols, each * (whole_pages ? 2 : random.between(1, 3)), workers);
      const Distribution layout = Distribution::row_by_row(along, Axis::cyclic(down ? cols : rows, 1, 1));
      return down ? layout : layout.transposed();
    }
    const auto across = int(random.between(1, workers));
    return Distribution::row_by_row(Axis::cyclic(rows, random.between(1, 9), workers / across),
                                    Axis::cyclic(cols, random.between(1, 9), across));
  }

  Stack stack_of(const Values& values, bool written = false, Reduction reduce = Reduction::none) {
    const Order order = random.order();
    const bool down = order == Order::row_major;
    const Index pages = std::ssize(values);
    const Index rows = values[0].rows;
    const Index cols = values[0].cols;
    const Dense all{rows * (down ? pages : 1), cols * (down ? 1 : pages), [&](Index i, Index j) {
                      return down ? values[i / rows](i % rows, j) : values[j / cols](i, j % cols);
                    }};
    Residence residence =
        on_devices || random.coin() ? Residence::device : random.pick({Residence::host, Residence::file});
    if (written && residence == Residence::file && team.comm().size() > 1) residence = Residence::host;
    const bool conjugate = !written && is_complex(type) && random.between(0, 3) == 0;
    const Operand operand{any_layout(all.rows, all.cols, down ? rows : cols, down), residence, order,
                          conjugate};
    return {scatter(all, operand, result_type(type, reduce)), pages, rows, cols};
  }

  static Values values_of(const Stack& stack) {
    const Dense all = gather(stack.matrix);
    Values values;
    for (Index page = 0; page < stack.pages; ++page) {
      values.emplace_back(stack.rows, stack.cols, [&](Index i, Index j) {
        return stack.downward() ? all(page * stack.rows + i, j) : all(i, page * stack.cols + j);
      });
    }
    return values;
  }

  Batch batch_of(const BatchCase& sums, Values result = {}) {
    if (result.empty()) {
      result = sums.expected();
      for (Dense& page : result) std::ranges::fill(page.values, NAN);
    }
    Batch batch{.a = stack_of(sums.a),
                .result = stack_of(result, true, sums.reduce),
                .alpha = sums.alpha,
                .beta = sums.beta,
                .reduce = sums.reduce};
    if (!sums.b.empty()) batch.b = stack_of(sums.b);
    if (!sums.c.empty()) batch.c = stack_of(sums.c);
    if (!sums.inner.empty()) batch.inner = stack_of(sums.inner);
    if (sums.rows) batch.rows = *sums.rows;
    return batch;
  }

  /// With no more than that left of each worker's cap.
  Outcome run(const Batch& batch, const BatchOptions& options = {}, Index memory = GiB) {
    team.release();
    std::vector<Handle<Index>> taken;
    const Index cap = test_context().options().memory.value();
    const Index rest = cap - team.held_bytes() - memory;
    for (Worker& worker : team.workers()) {
      worker.budget().set_cap(cap);
      taken.push_back(worker.budget().reserve(rest));
    }
    test_context().update_caps();
    team.reserve(smallest_chunk);
    const Index held = team.held_bytes();
    for (Worker& worker : team.workers()) worker.budget().reset_peak();
    Outcome outcome = run_batches(test_context(), {&batch, 1}, options);
    EXPECT_LE(outcome.memory.peak, held + memory);
    return outcome;
  }

  /// Of the error that all ranks get, if any.
  static std::optional<Status> status_of(const Batch& batch, const BatchOptions& options) {
    try {
      run_batches(test_context(), {&batch, 1}, options);
      return std::nullopt;
    } catch (const Error& error) {
      if (!error.on_all_ranks()) throw;
      return error.status();
    }
  }

  /// With NaN in columns of A and rows of B that all pages drop, and in rows that are not kept.
  BatchCase any_sums(const Shape& most) {
    const Index m = random.extent(most.m);
    const Index k = random.extent(most.k);
    const bool has_b = random.between(0, 4) > 0;
    const Index n = has_b ? random.pick({Index{1}, random.extent(most.n)}) : k;
    BatchCase sums{
        .alpha = rounded(random.pick<Scalar>({1, 1, -2, {1, 1}, 0}), type),
        .beta = rounded(random.pick<Scalar>({0, 0, -1, {2, 1}}), type),
        .reduce = random.pick({Reduction::none, Reduction::none, Reduction::sum, Reduction::sumsq}),
        .pages = random.between(1, 9)};
    const auto pages = [&] { return random.between(0, 2) == 0 ? 1 : sums.pages; };
    sums.a = integers(pages(), m, k);
    if (has_b) sums.b = integers(pages(), k, n);
    if (sums.beta != 0.0) sums.c = integers(pages(), m, random.coin() ? n : 1);
    if (!has_b || random.coin()) sums.inner = integers(pages(), 1, k, 1);
    if (!sums.inner.empty() && k > 0 && random.coin()) {
      const Index l = random.between(0, k - 1);
      for (Dense& weights : sums.inner) weights(0, l) = 0;
      if (m > 0) sums.a[0](random.between(0, m - 1), l) = NAN;
      if (has_b && n > 0) sums.b[0](l, 0) = NAN;
    }
    const Index share = random.between(-9, 9);
    if (share >= 0) sums.rows.emplace();
    for (Index i = 0; i < m && sums.rows; ++i) {
      if (random.between(1, 9) <= share) {
        sums.rows->push_back(i);
      } else if (k > 0) {
        sums.a[0](i, 0) = NAN;
      }
    }
    return sums;
  }

  BatchCase regression(Index m, Index k, Index n, Index pages) {
    BatchCase sums{integers(1, m, k),
                   integers(pages, k, n),
                   integers(1, m, 1),
                   integers(pages, 1, k, 1),
                   std::vector<Index>(),
                   2,
                   -1,
                   Reduction::sumsq,
                   pages};
    for (Index i = 0; i < m; ++i) {
      if (random.coin()) sums.rows->push_back(i);
    }
    return sums;
  }

  Team& team = test_team();
  Random random{7};
  Type type = Type::f64;
  bool whole_pages = false;
  bool on_devices = false;
};

}  // namespace gridgemm::detail
