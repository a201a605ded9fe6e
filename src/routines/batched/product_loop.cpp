#include "routines/batched/tile_loop.hpp"

namespace gridgemm::detail {
namespace {

/// Each step packs what BLAS cannot take as it is, and multiplies all its pages in one call.
class ProductLoop final : public TileLoop {
 public:
  ProductLoop(const Job& job, const BatchSchedule& schedule)
      : TileLoop(job, schedule), batch_(job.batch), tiling_(job.tiling) {}

  void pack() override {
    if (step().first) begin_tile();
    a_ = a(depth());
    weights_ = inner(depth()).repeated();
    if (!tiling_.multiplies) return;
    b_ = b(depth());
    Index* const flag = batch_.inner ? cleared_flag() : nullptr;
    packed_a_ = pack_a({.weights = tiling_.masks_a ? Pages{} : weights_,
                        .scales = false,
                        .nonfinite = tiling_.masks_a ? flag : nullptr});
    packed_b_ = pack_b({.weights = weights_.transposed(), .out_of_range = flag});
  }

  void multiply() override {
    tiling_.multiplies ? multiply_pages()
                       : gather({c_, a_, weights_, true, wide(batch_.alpha), old_, wide(batch_.beta)});
    if (!step().last || tiling_.terms.given) return;
    if (batch_.reduce != Reduction::none)
      return total({.to = totals(), .from = c_, .squares = batch_.reduce == Reduction::sumsq, .adds = true});
    if (tiling_.mirrors) gather({.to = c_, .from = turned(c_, *batch_.gram), .mirrors = true});
    if (!tiling_.direct) gather({result(), c_});
  }

  void check() override {
    if (tiling_.terms.given) before_ = c().repeated();
    if (batch_.reduce == Reduction::none) return start_check(tile_claim(), operands(result()));
    check_totals(tile_claim(), operands(c_));
    // Squares are not linear, so their check needs a product that has itself been checked.
    if (batch_.reduce == Reduction::sumsq) start_check(tile_claim(), operands(c_));
  }

 private:
  [[nodiscard]] Pages dense(TileBuffer buffer, bool by_page, Index rows, Index cols, Order order) const {
    return Pages::dense(memory(buffer), batch_.type(), by_page ? pages() : 1, rows, cols, order);
  }

  void begin_tile() {
    c_ = tiling_.direct ? result() : dense(TileBuffer::work, true, rows(), cols().count, tiling_.order);
    before_ = old_ = c().repeated();
    if (!checks() || tiling_.terms.given || batch_.reduce != Reduction::none || old_.data != result().data)
      return;
    before_ = dense(TileBuffer::before, true, c_.rows, c_.cols, old_.order());
    gather({before_, old_});
  }

  /// The user's, and that as C.
  DeviceSite::Operands operands(const Pages& product) {
    return [this, product](Role role, const Runs& depth) {
      return role == Role::c ? product : role == Role::old_c ? before_ : operand(role, depth);
    };
  }

  Pages pack_a(kernels::Gathering how) {
    if (!tiling_.packs_a) return a_;
    how.to = dense(TileBuffer::packed_a, tiling_.a_by_page, rows(), a_.cols, tiling_.a_order);
    how.from = a_;
    gather(how);
    return how.to;
  }

  Pages pack_b(kernels::Gathering how) {
    if (!tiling_.packs_b) return b_;
    how.to = dense(TileBuffer::packed_b, tiling_.b_by_page, b_.rows, b_.cols, tiling_.b_order);
    how.from = b_;
    gather(how);
    return how.to;
  }

  void multiply_pages() {
    const Scalar beta = step().first ? batch_.beta : 1;
    if (beta != 0.0 && step().first && old_.data != c_.data) gather({c_, old_});
    if (!batch_.inner || !flag_is_set()) return gemm(packed_a_, packed_b_, beta, c_);

    // The weights go on B, so that pages can share A. But there they may leave the type's range, and their
    // zeros do not drop a NaN in a shared A. They then go on A, which is the order in which the formula
    // reads.
    pack_b({.weights = weights_.transposed(), .scales = false});
    if (!tiling_.masks_a) return gemm(pack_a({.weights = weights_}), packed_b_, beta, c_);
    const Pages masked = dense(TileBuffer::masked_a, false, packed_a_.rows, packed_a_.cols, tiling_.a_order);
    for (Index page = 0; page < pages(); ++page) {
      gather({.to = masked, .from = packed_a_, .weights = weights_.page(page)});
      gemm(masked, packed_b_.page(page), beta, c_.page(page));
    }
  }

  void gemm(const Pages& a, const Pages& b, Scalar beta, const Pages& c) const {
    device().gemm(batch_.alpha, a, b, beta, c, partial_sums());
  }

  const Batch& batch_;
  const Tiling& tiling_;
  Pages a_;
  Pages b_;
  Pages packed_a_;
  Pages packed_b_;
  Pages c_;
  Pages old_;
  Pages before_;  ///< what `old_` held, if the result takes its place
  Pages weights_;
};

}  // namespace

std::unique_ptr<TileLoop> TileLoop::of_products(const Job& job, const BatchSchedule& schedule) {
  return std::make_unique<ProductLoop>(job, schedule);
}

}  // namespace gridgemm::detail
