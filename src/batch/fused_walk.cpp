#include "batch/walk.hpp"

namespace gridgemm::detail {
namespace {

/// Sums of squares by kernels::FusedSquares. The product is never there to be screened, but the kernel gives
/// its rows times a random vector x, and that is the product of A and diag(w) B x.
class FusedWalk final : public Walk {
 public:
  using Walk::Walk;

  void prepare() override {
    const Batch& batch = job().batch;
    auto* probe = reinterpret_cast<double*>(memory(Slot::probes));
    work_ = {a(),
             b(),
             inner(),
             c(),
             pages(),
             batch.alpha.real(),
             batch.beta.real(),
             reinterpret_cast<double*>(memory(Slot::work)),
             probe,
             probe + width(),
             memory(Slot::fused)};
  }

  void multiply() override {
    job().worker.timeline().open(Queue::compute, "multiply");
    const Index blocks = device().pages().fuse(work_);
    job().worker.timeline().close();
    add_to_totals({memory(Slot::work), Type::f64, pages(), blocks, cols().count,
                   pages() == 1 ? 0 : cols().count, width(), 1},
                  false);
    if (job().inspector != nullptr) check();
  }

 private:
  [[nodiscard]] Index width() const { return pages() * cols().count; }

  static Pages column(double* values, Index length) {
    return Pages::dense(reinterpret_cast<std::byte*>(values), Type::f64, 1, length, 1, Order::column_major);
  }

  void check() {
    const Index k = depth().count;
    gather({Pages::dense(memory(Slot::packed_b), Type::f64, pages(), k, cols().count, Order::column_major),
            work_.b, work_.weights.repeated().transposed()},
           "the weighted B");
    const Pages bx = column(work_.probed + rows(), k);
    device().gemm(1, Pages::dense(memory(Slot::packed_b), Type::f64, 1, k, width(), Order::column_major),
                  column(work_.probe, width()), 0, bx);
    double sum_of_x = 0;
    for (Index j = 0; j < width(); ++j) sum_of_x += kernels::probe_weight(j, 0).value.re;
    const Pages probed = column(work_.probed, rows());
    job().inspector->screen({.alpha = work_.alpha,
                             .a = work_.a,
                             .b = bx,
                             .beta = work_.beta * sum_of_x,
                             .old_c = work_.beta == 0 ? probed : work_.c,
                             .c = probed,
                             .judged = false},
                            memory(Slot::screen));
  }

  kernels::FusedSquares work_;
};

}  // namespace

std::unique_ptr<Walk> Walk::fused(const Job& job) { return std::make_unique<FusedWalk>(job); }

}  // namespace gridgemm::detail
