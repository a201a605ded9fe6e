#include "routines/ozaki/plane_product.hpp"

#include "routines/gemm/steps.hpp"
#include "routines/ozaki/scales.hpp"
#include "routines/syrk/stairs.hpp"
#include "runtime/staging.hpp"

namespace gridgemm::detail {
namespace {

using kernels::Lines;
using kernels::Quarters;
using kernels::Residues;

static_assert(deepest_residue_step <= kernels::deepest_product && line_record_bytes == sizeof(kernels::Line));

/// What products of residues and of magnitudes have in common. Their kernels write column-major planes, so a
/// row-major C is computed as its transpose.
class PlaneProduct : public LocalProduct {
 public:
  PlaneProduct(Team& team, Worker& worker, const Plan& plan, const Product& product)
      : LocalProduct(team, worker, plan, product),
        geometry_(plan),
        blocks_(plan.shape),
        kernels_(worker.device().residues()),
        by_columns_(plan.c.order == Order::column_major),
        mirrored_(product.scaling->a.statistics == product.scaling->b.statistics && !geometry_.strassen &&
                  plan.a.conjugate == plan.b.conjugate),
        next_record_(block_records() + blocks_.count() * block_record_bytes) {
    const Scaling& scaling = *product.scaling;
    rows_ = upload_lines(scaling.a, plan.a.layout.share(worker.number()).rows);
    cols_ = upload_lines(scaling.b, plan.b.layout.share(worker.number()).cols);
    if (scaling.shifts.empty()) return;
    std::vector<std::int16_t> in_order;
    for (const Runs& k : Steps(plan, worker.number()).inner_order()) {
      for (Index l = 0; l < k.count; ++l) in_order.push_back(scaling.shifts[k[l]]);
    }
    shifts_ = append_record(in_order);
  }

  void convert(const Convert& task) final {
    const auto [a, b, c] = strassen_product(task.product);
    const auto call = [&](const View& from, const Lines& lines, const Block& to, const Quarters& quarters,
                          int direction) {
      if (from.rows.count == 0) return;
      split({from, lines, planes(to), plan_.arithmetic.infinities, quarters,
             shifts_ == nullptr ? nullptr : shifts_ + task.inner, direction});
    };
    const bool shared = mirrored_ && starts_with(task.of_c.cols, task.of_c.rows);
    planes_of_a_ = shared ? task.b.to : task.a.to;
    if (!shared) call(view(task.a.from), some(rows_, task.of_c.rows), task.a.to, a, 1);
    call(view(task.b.from).transposed(), some(cols_, task.of_c.cols), task.b.to, b, -1);
  }

  void multiply(const Multiply& task) final {
    if (task.of_c.elements() == 0) return;
    if (!geometry_.stair) return multiply_whole(task);
    for (const Share& at : stairs_over(task.of_c, *geometry_.stair, kernels_.multiplies_triangles())) {
      multiply_whole({task.a.select(at.rows, Runs::range(0, task.a.cols.count)),
                      task.b.select(Runs::range(0, task.b.rows.count), at.cols),
                      task.c.select(at.rows, at.cols), task.first, task.of_c.at(at), task.product});
    }
  }

  void gather(const Move& move) final {
    if (!view(move.to).empty()) kernels_.widen(residues(move.from), residues(move.to), move.from.planes);
  }

  /// No word's sum carries into the next, so several are added at once.
  [[nodiscard]] Word word() const final { return Word::u64; }

 protected:
  virtual void split(const kernels::SplitCall& call) = 0;
  [[nodiscard]] virtual const kernels::ModulusTable& moduli() const = 0;

  [[nodiscard]] std::byte* block_records() const { return worker_.scratch() + geometry_.records_offset(); }

  /// The host's values are not needed afterwards. Every task that reads the copy follows the compute queue.
  void upload(std::span<const std::byte> bytes, std::byte* to) {
    if (bytes.empty()) return;
    worker_.device().copy_bytes(Queue::load, bytes.data(), to, std::ssize(bytes));
    worker_.marker(Queue::load).record(Queue::load);
    worker_.marker(Queue::load).hold(Queue::compute);
  }

  [[nodiscard]] Residues residues(const Block& block) const {
    return {by_columns_ ? view(block) : view(block).transposed(), block.step, block.plane,
            int(std::min(block.step, block.plane))};
  }

  /// The lines of the rows and of the columns of residues(), for these entries of C.
  [[nodiscard]] std::pair<Lines, Lines> lines_of(const Share& entries) const {
    const Lines rows = some(rows_, entries.rows);
    const Lines cols = some(cols_, entries.cols);
    return by_columns_ ? std::pair(rows, cols) : std::pair(cols, rows);
  }

  template <class T>
  [[nodiscard]] kernels::BlockMap<T> block_map() const {
    const kernels::BlockMap<T> map{reinterpret_cast<T*>(block_records()), int(blocks_.across), 1};
    return by_columns_ ? map : map.transposed();
  }

  Geometry geometry_;
  ModuliBlocks blocks_;
  ResidueKernels& kernels_;
  bool by_columns_;

 private:
  void multiply_whole(const Multiply& task) {
    const Quarters quarters = strassen_product(task.product).c;
    Block a = task.a;
    a.offset = planes_of_a_.offset;
    a.plane = planes_of_a_.plane;
    kernels::PlaneProduct call{.x = planes(a),
                               .y = planes(task.b),
                               .target_count = quarters.count,
                               .x_lines = some(rows_, task.of_c.rows),
                               .y_lines = some(cols_, task.of_c.cols),
                               .infinities = plan_.arithmetic.infinities,
                               .workspace = worker_.scratch() + geometry_.workspace_offset(),
                               .workspace_bytes = geometry_.workspace_bytes,
                               .alone = alone()};
    const auto& [rows, cols] = task.of_c;
    if (geometry_.stair && starts_with(cols, rows) && cols.count <= padded_lines(rows.count))
      call.wanted = by_columns_ ? Triangle::lower : Triangle::upper;
    for (int t = 0; t < quarters.count; ++t) {
      const Quarters::Term& term = quarters.terms.at(t);
      call.targets.at(t) = {quarter(task.c, term, call.x.lines, call.y.lines),
                            task.first && !written_before(task.product, term), term.sign < 0};
    }
    if (by_columns_) {
      std::swap(call.x, call.y);
      std::swap(call.x_lines, call.y_lines);
    }
    kernels_.multiply(call, moduli());
  }

  [[nodiscard]] bool alone() const {
    if (geometry_.strassen) return !geometry_.pack_a && !geometry_.pack_b;
    return (geometry_.stair || plan_.triangle) && plan_.grid.size() == 1 &&
           std::max({plan_.a.residence, plan_.b.residence, plan_.c.residence}) == Residence::device;
  }

  template <class T>
  const T* append_record(const std::vector<T>& values) {
    const auto bytes = std::as_bytes(std::span(values));
    upload(bytes, next_record_);
    return reinterpret_cast<const T*>(std::exchange(next_record_, next_record_ + bytes.size()));
  }

  Lines upload_lines(const Scaling::Side& side, const Runs& owned) {
    Lines lines = side.window;
    lines.all =
        append_record(side.statistics->records.at(worker_.number() - team_.workers().front().number()));
    lines.at = owned;
    return lines;
  }

  /// `all.at` holds the global indices of the worker's lines, and the result's their positions.
  static Lines some(Lines all, const Runs& indices) {
    all.at = all.at.positions_of(indices);
    return all;
  }

  [[nodiscard]] kernels::StrassenProduct strassen_product(int number) const {
    return geometry_.strassen ? kernels::strassen_products.at(number) : kernels::StrassenProduct{};
  }

  /// Whether one of Strassen's earlier products is added into that quarter.
  [[nodiscard]] bool written_before(int product, const Quarters::Term& quarter) const {
    for (int earlier = 0; earlier < product; ++earlier) {
      const Quarters others = strassen_product(earlier).c;
      for (const Quarters::Term& term : std::span(others.terms).first(others.count)) {
        if (term.row == quarter.row && term.col == quarter.col) return true;
      }
    }
    return false;
  }

  /// The planes of a quarter of that many rows and columns, as far as the sums reach.
  [[nodiscard]] kernels::Planes quarter(const Block& sums, const Quarters::Term& term, Index rows,
                                        Index cols) const {
    const Block part = sums.select(Runs::range(term.row * rows, rows), Runs::range(term.col * cols, cols));
    kernels::Planes result = planes(part);
    result.length /= part.step;
    return result;
  }

  bool mirrored_;      ///< a row of A has the planes of the column of B with its number
  Block planes_of_a_;  ///< where the last panel's are
  std::byte* next_record_;
  Lines rows_;
  Lines cols_;
  const std::int16_t* shifts_ = nullptr;
};

class ResidueProduct final : public PlaneProduct {
 public:
  ResidueProduct(Team& team, Worker& worker, const Plan& plan, const Product& product)
      : PlaneProduct(team, worker, plan, product),
        moduli_(kernels::first_moduli(is_complex(plan.type), plan.arithmetic.moduli)) {
    upload(std::as_bytes(product.scaling->skipped), block_records());
    if (!product.scaling->skipped.empty()) skipped_ = block_map<const std::uint8_t>();
  }

  void finish(const Move& move) override {
    const Share all{move.to.rows, move.to.cols};
    if (!geometry_.stair || plan_.c.residence != Residence::device) return rebuild(move);
    for (const Share& at : stairs_over(all, *geometry_.stair))
      rebuild({move.from.select(at.rows, at.cols), move.to.select(at.rows, at.cols)});
  }

 private:
  void rebuild(const Move& move) {
    const Share part{move.to.rows, move.to.cols};
    store(team_, worker_, product_.beta, product_.old_c, product_.c, part,
          [&](const Share& at, const View& to, Scalar beta) {
            if (to.empty()) return;
            const auto [rows, cols] = lines_of(part.at(at));
            kernels_.rebuild(
                {residues(move.from.select(at.rows, at.cols)), rows, cols, plan_.arithmetic.infinities,
                 wide(product_.alpha), wide(beta), by_columns_ ? to : to.transposed(), skipped_},
                moduli_);
          });
  }

  void split(const kernels::SplitCall& call) override { kernels_.split(call, moduli_); }
  [[nodiscard]] const kernels::ModulusTable& moduli() const override { return moduli_.moduli; }

  const kernels::Moduli& moduli_;
  kernels::BlockMap<const std::uint8_t> skipped_;
};

class MagnitudeProduct final : public PlaneProduct {
 public:
  MagnitudeProduct(Team& team, Worker& worker, const Plan& plan, const Product& product)
      : PlaneProduct(team, worker, plan, product), no_moduli_{plan.arithmetic.planes(plan.type)} {
    const Index words = blocks_.count() * block_record_bytes / size_of(Type::f64);
    worker.device().scale(Queue::compute,
                          View::dense(block_records(), Type::f64, words, 1, Order::column_major), 0);
  }

  void finish(const Move& move) override {
    const Share part{move.to.rows, move.to.cols};
    if (part.elements() == 0) return;
    const auto [rows, cols] = lines_of(part);
    kernels_.assess({residues(move.from), no_moduli_.planes, rows, cols, product_.scaling->rules,
                     block_map<kernels::BlockNeeds>()});
  }

 private:
  void split(const kernels::SplitCall& call) override { kernels_.take_magnitudes(call, no_moduli_.planes); }
  [[nodiscard]] const kernels::ModulusTable& moduli() const override { return no_moduli_; }

  kernels::ModulusTable no_moduli_;
};

}  // namespace

std::unique_ptr<LocalProduct> make_plane_product(Team& team, Worker& worker, const Plan& plan,
                                                 const Product& product) {
  if (plan.arithmetic.method == Method::magnitudes)
    return std::make_unique<MagnitudeProduct>(team, worker, plan, product);
  return std::make_unique<ResidueProduct>(team, worker, plan, product);
}

}  // namespace gridgemm::detail
