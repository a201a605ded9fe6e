#include "batch/walk.hpp"

namespace gridgemm::detail {
namespace {

/// Each step packs what BLAS cannot take as it is, and multiplies all its pages in one call. A sum over rows
/// is linear, so A and C are summed first, and the product has one row.
class ProductWalk final : public Walk {
 public:
  explicit ProductWalk(const Job& job)
      : Walk(job), batch_(job.batch), tiling_(job.tiling), inspector_(job.inspector) {}

  void prepare() override {
    if (first_step()) {
      c_ = tiling_.direct ? result() : buffer(Slot::work, true, height(), cols().count, tiling_.order);
      before_ = buffer(Slot::before, true, c_.rows, c_.cols, c_.order());
      old_ = summed(c(), memory(Slot::partial)).repeated();
    }
    a_ = summed(a(), memory(Slot::partial) + tiling_.bytes(Slot::totals));
    weights_ = inner().repeated();
    if (!tiling_.multiplies) return;

    b_ = b();
    if (tiling_.packs_a) {
      Index* irregular = tiling_.sifts ? &(*Inspector::spare_word(job().worker) = 0) : nullptr;
      const Pages packed = buffer(Slot::packed_a, tiling_.a_by_page, height(), a_.cols, tiling_.a_order);
      gather({.to = packed,
              .from = a_,
              .weights = tiling_.sifts ? Pages{} : weights_,
              .scales = false,
              .irregular = irregular},
             "the kept part of A");
      a_ = packed;
    }
    if (tiling_.packs_b) {
      const Pages packed = buffer(Slot::packed_b, tiling_.b_by_page, b_.rows, b_.cols, tiling_.b_order);
      gather({packed, b_, weights_.transposed()}, "the weighted B");
      b_ = packed;
    }
  }

  void multiply() override {
    tiling_.multiplies ? multiply_pages() : scale_columns();
    if (!last_step()) return;
    if (batch_.reduce != Reduction::none) return add_to_totals(c_, batch_.reduce == Reduction::sumsq);
    if (tiling_.mirrors) {
      if (inspector_ != nullptr) inspector_->settle();  // while C is what the step left
      gather({.to = c_, .from = turned(c_, *batch_.gram), .mirrors = true}, "the mirrored result");
    }
    if (!tiling_.direct) gather({result(), c_}, "the result");
    deliver();
  }

 private:
  [[nodiscard]] bool sums() const { return batch_.reduce == Reduction::sum; }
  [[nodiscard]] Index height() const { return sums() ? 1 : rows(); }
  [[nodiscard]] bool in_place() const { return old_.data == c_.data; }

  [[nodiscard]] Pages buffer(Slot slot, bool by_page, Index rows, Index cols, Order order) const {
    return Pages::dense(memory(slot), batch_.type(), by_page ? pages() : 1, rows, cols, order);
  }

  Pages summed(const Pages& block, std::byte* to) const { return sums() ? total(block, false, to) : block; }

  void scale_columns() {
    if (in_place() && inspector_ != nullptr) {
      gather({before_, old_}, "the copy of C");
      old_ = before_;
    }
    const kernels::Gathering work{c_, a_, weights_, true, wide(batch_.alpha), old_, wide(batch_.beta)};
    tiling_.terms.given ? inspector_->audit(work, "the result") : gather(work, "the result");
  }

  void multiply_pages() {
    const Scalar beta = first_step() ? batch_.beta : 1;
    if (beta != 0.0 && inspector_ != nullptr) gather({before_, first_step() ? old_ : c_}, "the copy of C");
    if (beta != 0.0 && first_step() && !in_place() && !tiling_.terms.given)
      gather({c_, old_}, "the copy of C");

    // A weight of 0 has put zeros in B, which do not drop a NaN in A. Only then does each page need its own
    // A.
    if (tiling_.sifts) await();
    if (!tiling_.sifts || *Inspector::spare_word(job().worker) == 0)
      return run({batch_.alpha, a_, b_, beta, before_, c_});
    const Pages sifted = buffer(Slot::sifted_a, false, a_.rows, a_.cols, tiling_.a_order);
    for (Index page = 0; page < pages(); ++page) {
      gather({.to = sifted, .from = a_, .weights = weights_.page(page), .scales = false},
             "the kept part of A");
      run({batch_.alpha, sifted, b_.page(page), beta, before_.page(page), c_.page(page), page});
      if (inspector_ != nullptr) inspector_->settle();
    }
  }

  void run(Inspector::Step step) const {
    job().worker.timeline().open(Queue::compute, "multiply");
    if (!tiling_.terms.given) device().gemm(step.alpha, step.a, step.b, step.beta, step.c);
    job().worker.timeline().close();
    if (step.beta == 0.0) step.old_c = step.c;
    if (inspector_ != nullptr) inspector_->screen(step, memory(Slot::screen));
  }

  const Batch& batch_;
  const Tiling& tiling_;
  Inspector* inspector_;
  Pages a_;
  Pages b_;
  Pages c_;
  Pages old_;
  Pages before_;
  Pages weights_;
};

}  // namespace

std::unique_ptr<Walk> Walk::of_products(const Job& job) { return std::make_unique<ProductWalk>(job); }

}  // namespace gridgemm::detail
