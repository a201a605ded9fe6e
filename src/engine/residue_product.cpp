#include "engine/residue_product.hpp"

#include "engine/guard.hpp"
#include "engine/staging.hpp"

namespace gridgemm::detail {
namespace {

using kernels::Lines;
using kernels::Residues;

static_assert(deepest_residue_step <= kernels::deepest_product && line_record_bytes == sizeof(kernels::Line));

Residues transposed(Residues residues) {
  residues.at = residues.at.transposed();
  return residues;
}

class ResidueProduct final : public LocalProduct {
 public:
  ResidueProduct(Team& team, Worker& worker, const Plan& plan, const Product& product)
      : LocalProduct(team, worker, plan, product),
        geometry_(plan),
        moduli_(kernels::first_moduli(is_complex(plan.type), plan.arithmetic.moduli)),
        kernels_(worker.device().residues()),
        infinities_(plan.arithmetic.infinities),
        by_columns_(plan.c.order == Order::column_major) {
    std::byte* records = worker.scratch() + geometry_.records_offset();
    const auto upload = [&](const Scaling::Side& side, const Runs& owned) {
      const auto& mine = side.survey->records.at(worker.number() - team.workers().front().number());
      const auto bytes = std::ssize(mine) * line_record_bytes;
      // Every task that reads these follows a product, on this queue.
      if (bytes > 0)
        worker.device().copy_bytes(Queue::compute, reinterpret_cast<const std::byte*>(mine.data()), records,
                                   bytes);
      Lines lines = side.window;
      lines.all = reinterpret_cast<const kernels::Line*>(std::exchange(records, records + bytes));
      lines.at = owned;
      return lines;
    };
    rows_ = upload(product.scaling->a, plan.a.layout.share(worker.number()).rows);
    cols_ = upload(product.scaling->b, plan.b.layout.share(worker.number()).cols);
  }

  void convert(const Convert& task) override {
    const auto split = [&](const View& from, const Lines& lines, const Block& to,
                           const kernels::Mixture& mixture) {
      if (from.rows.count > 0)
        kernels_.split({from, lines, planes(to), infinities_, geometry_.strassen, mixture}, moduli_);
    };
    split(view(task.a.from), some(rows_, task.of_c.rows), task.a.to, kernels::strassen_a);
    split(view(task.b.from).transposed(), some(cols_, task.of_c.cols), task.b.to, kernels::strassen_b);
  }

  void multiply(const Multiply& task) override {
    if (task.of_c.elements() == 0) return;
    kernels::PlaneProduct call{planes(task.a),
                               planes(task.b),
                               planes(task.c),
                               some(rows_, task.of_c.rows),
                               some(cols_, task.of_c.cols),
                               task.first,
                               infinities_,
                               worker_.scratch() + geometry_.workspace_offset(),
                               geometry_.workspace_bytes,
                               geometry_.products()};
    if (by_columns_) {
      std::swap(call.x, call.y);
      std::swap(call.x_lines, call.y_lines);
    }
    kernels_.multiply(call, moduli_);
  }

  void gather(const Move& move) override {
    if (view(move.to).empty()) return;
    kernels_.widen(column_major(residues(move.from)), column_major(residues(move.to)), move.from.planes);
  }

  void finish(const Move& move) override {
    const Share whole{move.to.rows, move.to.cols};
    if (!geometry_.strassen) return rebuild(move.from, {}, whole);
    const Index rows = move.from.rows.count;
    const Index cols = move.from.cols.count;
    for (const int i : {0, 1}) {
      for (const int j : {0, 1}) {
        rebuild(move.from, kernels::strassen_c.at(i).at(j),
                whole.at({Runs::range(i * rows, rows), Runs::range(j * cols, cols)}));
      }
    }
  }

  /// No word's sum carries into the next, so several are added at once.
  [[nodiscard]] Word word() const override { return Word::u64; }

 private:
  void rebuild(const Block& sums, const kernels::Terms& terms, const Share& part) {
    store(team_, worker_, product_.beta, product_.old_c, product_.c, part,
          [&](const Share& at, const View& to, Scalar beta) {
            const Share piece = part.at(at);
            kernels::RebuildCall call{column_major(residues(sums.select(at.rows, at.cols))),
                                      some(rows_, piece.rows),
                                      some(cols_, piece.cols),
                                      infinities_,
                                      wide(product_.alpha),
                                      wide(beta),
                                      by_columns_ ? to : to.transposed(),
                                      terms};
            if (!by_columns_) std::swap(call.rows, call.cols);
            if (!to.empty()) kernels_.rebuild(call, moduli_);
          });
  }
  /// `all.at` holds the global indices of the worker's lines, and the result's their positions.
  static Lines some(Lines all, const Runs& indices) {
    all.at = all.at.positions_of(indices);
    return all;
  }

  [[nodiscard]] Residues residues(const Block& block) const {
    return {view(block), block.step, block.plane, block.step == 1 ? 1 : int(block.plane)};
  }

  [[nodiscard]] Residues column_major(const Residues& x) const { return by_columns_ ? x : transposed(x); }

  Geometry geometry_;
  const kernels::Moduli& moduli_;
  ResidueKernels& kernels_;
  bool infinities_;
  bool by_columns_;
  Lines rows_;
  Lines cols_;
};

}  // namespace

std::unique_ptr<LocalProduct> make_residue_product(Team& team, Worker& worker, const Plan& plan,
                                                   const Product& product) {
  return std::make_unique<ResidueProduct>(team, worker, plan, product);
}

}  // namespace gridgemm::detail
