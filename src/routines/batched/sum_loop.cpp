#include "routines/batched/tile_loop.hpp"

namespace gridgemm::detail {
namespace {

/// A sum over rows is linear, so the rows of A and C are added first, and the product has one row. All of it
/// is in double-double arithmetic, which keeps what cancels between the terms of each row.
class SumLoop final : public TileLoop {
 public:
  using TileLoop::TileLoop;

  void check() override {
    check_totals(tile_claim(), [&](Role role, const Runs& depth) { return operand(role, depth); });
  }

  void conclude() override {
    if (!job().tiling.terms.given && flag_is_set()) job().findings.doubts = true;
  }

  void multiply() override {
    const Batch& batch = job().batch;
    Index* const out_of_range = cleared_flag();
    const auto summed = [&](const Pages& block) {
      const Pages sums = Pages::dense(memory(TileBuffer::partial), kernels::total_type(block.type, false),
                                      block.count, 2, block.cols, Order::row_major);
      total({.to = sums, .from = block, .out_of_range = out_of_range});
      return sums;
    };
    if (step().first && batch.beta != 0.0) {
      Pages of_c = summed(c()).repeated();
      of_c.cols = cols().count;
      total({.to = totals(),
             .from = of_c,
             .adds = true,
             .scale = wide(batch.beta),
             .out_of_range = out_of_range});
    }
    total({.to = totals(),
           .from = b(depth()),
           .adds = true,
           .scale = wide(batch.alpha),
           .factors = summed(a(depth())),
           .weights = inner(depth()),
           .out_of_range = out_of_range});
  }
};

}  // namespace

std::unique_ptr<TileLoop> TileLoop::of_sums(const Job& job, const BatchSchedule& schedule) {
  return std::make_unique<SumLoop>(job, schedule);
}

}  // namespace gridgemm::detail
