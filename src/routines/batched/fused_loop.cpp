#include "backend/page_kernels.hpp"
#include "check/vectors.hpp"
#include "routines/batched/tile_loop.hpp"

namespace gridgemm::detail {
namespace {

/// Sums of squares by kernels::FusedSquares. The product is never there to be checked. But the kernel
/// multiplies its entries by a random vector x, and gives the sum of each row of those terms and the sum of
/// all their squares. The first is the product of A and diag(w) B x, and the second must agree with the
/// totals. If either is in doubt, the batch runs again the ordinary way.
class FusedLoop final : public TileLoop {
 public:
  using TileLoop::TileLoop;

  void pack() override {
    const Batch& batch = job().batch;
    auto* probe = reinterpret_cast<double*>(memory(TileBuffer::probes));
    work_ = {.a = a(depth()),
             .b = b(depth()),
             .weights = inner(depth()),
             .c = c(),
             .pages = pages(),
             .alpha = batch.alpha.real(),
             .beta = batch.beta.real(),
             .totals = reinterpret_cast<double*>(memory(TileBuffer::work)),
             .probe = probe,
             .probed = probe + width(),
             .energies = probe + width() + rows() + depth().count,
             .workspace = memory(TileBuffer::fused)};
  }

  void multiply() override {
    blocks_ = device().pages().fuse(work_);
    total({.to = totals(), .from = by_block(), .adds = true});
    gather({.to = Pages::dense(memory(TileBuffer::packed_b), Type::f64, pages(), depth().count, cols().count,
                               Order::column_major),
            .from = work_.b,
            .weights = work_.weights.repeated().transposed(),
            .alpha = {work_.alpha, 0},
            .out_of_range = cleared_flag()});
  }

  void check() override {
    check_totals({{blocks_, cols().count, 0}, Type::f64, 0, 1, {0, 0, 0, pages(), pages()}},
                 [&](Role, const Runs&) { return by_block(); });
    check_rows();
  }

  void conclude() override {
    const std::optional<Finding> found = finish_check();
    if (flag_is_set() || (found && !(found->verdict.verified() && squares_agree())))
      job().findings.doubts = true;
  }

 private:
  [[nodiscard]] Index width() const { return pages() * cols().count; }

  [[nodiscard]] Pages by_block() const {
    return {memory(TileBuffer::work),        Type::f64, pages(), blocks_, cols().count,
            pages() == 1 ? 0 : cols().count, width(),   1};
  }

  static Pages matrix(void* values, Index rows, Index cols = 1, Order order = Order::column_major) {
    return Pages::dense(static_cast<std::byte*>(values), Type::f64, 1, rows, cols, order);
  }

  void check_rows() {
    const Index k = depth().count;
    const Pages bx = matrix(work_.probed + rows(), k);
    device().gemm(1, matrix(memory(TileBuffer::packed_b), k, width()).view(),
                  matrix(work_.probe, width()).view(), 0, bx.view());
    double sum_of_x = 0;
    for (Index j = 0; j < width(); ++j) sum_of_x += kernels::probe_entry(j);
    const std::array operands{work_.a, bx, Pages{}, work_.c, matrix(work_.probed, rows())};
    start_check(Claim::of_product({rows(), 1, k}, Type::f64, 1, work_.beta * sum_of_x),
                [operands](Role role, const Runs&) { return operands.at(std::size_t(role)); });
  }

  bool squares_agree() {
    auto* const sums = reinterpret_cast<double*>(memory(TileBuffer::partial));
    total({.to = matrix(sums, 1, width(), Order::row_major),
           .from = matrix(work_.totals, blocks_, width(), Order::row_major)});
    total(
        {.to = matrix(sums + width(), 1), .from = matrix(work_.energies, blocks_ * kernels::fused_threads)});
    std::vector<double> found(width() + 1);
    DeviceSite here = site({}, {});
    Vectors(here, {}).download(here.locals.front(), sums, found.data(),
                               std::ssize(found) * Index(sizeof(double)));
    double expected = 0;
    for (Index j = 0; j < width(); ++j)
      expected += found[j] * kernels::probe_entry(j) * kernels::probe_entry(j);
    const double roundings =
        double(rows()) * (1 + double(width()) / double(blocks_ * kernels::fused_threads)) +
        64 * double(width());
    return std::abs(found.back() - expected) <= roundings * unit_roundoff(Type::f64) * expected;
  }

  kernels::FusedSquares work_;
  Index blocks_ = 0;
};

}  // namespace

std::unique_ptr<TileLoop> TileLoop::fused(const Job& job, const BatchSchedule& schedule) {
  return std::make_unique<FusedLoop>(job, schedule);
}

}  // namespace gridgemm::detail
