#include "routines/syrk/symmetrize.hpp"

#include <cmath>

#include "core/error.hpp"
#include "kernels/triangle/masked_copy.hpp"
#include "runtime/redistribute.hpp"
#include "runtime/staging.hpp"
#include "runtime/storage.hpp"

namespace gridgemm::detail {
namespace {

View turned(const View& view, Op op) {
  View result = view.transposed();
  result.conjugate = op == Op::c;
  return result;
}

/// The side of the pieces of which that many bytes hold `count`.
Index piece_side(Index bytes, Type type, int count) {
  const Index elements = bytes / size_of(type) / count;
  if (elements == 0) throw failure("internal error: there is no scratch in which to mirror");
  const auto side = std::min<Index>(Index(std::sqrt(double(elements))), 2048);
  return side < 512 ? side : side / 4 * 4;  // as such lines are padded
}

/// Every worker reaches all of the store, so they take its pieces in turn, and exchange nothing.
void symmetrize_in_store(Team& team, const Matrix& square, const Runs& rows, Op op, Index scratch_bytes) {
  const Index side = piece_side(scratch_bytes, square.type(), 1);
  const auto symmetrize_piece = [&](Worker& worker, const Runs& low, const Runs& high) {
    const View piece = View::dense(worker.scratch(), square.type(), low.count, high.count, square.order());
    load(team, worker, Queue::store, square, {low, high}, piece);
    if (low == high) symmetrize(worker.device(), Queue::store, piece, op);
    store(team, worker, low == high ? piece : turned(piece, op), square, {high, low});
  };
  square.store()->flush();
  team.run([&] {
    Index turn = 0;
    for (Index row = 0; row < rows.count; row += side) {
      const Runs high = rows.slice(row, side);
      for (Index col = 0; col < high.start + side; col += side) {
        const Runs low = col < high.start ? Runs::range(0, high.start).slice(col, side) : high;
        const Index local = turn++ % team.size() - team.workers().front().number();
        if (local >= 0 && local < std::ssize(team.workers()))
          symmetrize_piece(team.workers()[local], low, high);
      }
    }
  });
}

/// Redistributes rectangles, and halves the diagonal's squares until one worker has them or can take them.
class SpreadMirror {
 public:
  SpreadMirror(Team& team, Matrix square, Op op, Index scratch_bytes)
      : team_(team), square_(std::move(square)), op_(op), scratch_bytes_(scratch_bytes) {}

  /// (high, low) from (low, high).
  void rectangle(const Runs& low, const Runs& high) {
    const Index step = square_.store() ? side() : square_.rows();
    for (Index i = 0; i < low.count; i += step) {
      for (Index j = 0; j < high.count; j += step) {
        move(square_.sub(low.slice(i, step), high.slice(j, step)).with(op_),
             square_.sub(high.slice(j, step), low.slice(i, step)));
      }
    }
  }

  void diagonal(const Runs& lines) {
    const Matrix block = square_.sub(lines, lines);
    const Distribution& layout = block.layout();
    const int owner = layout.worker(layout.rows.source, layout.cols.source);
    if (block.residence() == Residence::device && layout.largest_share() == lines.count * lines.count)
      return on_worker(owner, block);
    if (lines.count <= side()) {
      const Axis all = Axis::cyclic(lines.count, lines.count, 1);
      const Matrix gathered = temporary({all, all, {}, {}, owner}, block.order(), 1);
      move(block, gathered);
      on_worker(owner, gathered);
      return move(gathered, block);
    }
    const Runs low = lines.slice(0, lines.count / 2);
    const Runs high = lines.slice(low.count, lines.count);
    rectangle(low, high);
    diagonal(low);
    diagonal(high);
  }

 private:
  [[nodiscard]] Index side() const { return piece_side(scratch_bytes_, square_.type(), 2); }

  /// `number` is 0 or 1.
  Matrix temporary(const Distribution& layout, Order order, int number) {
    return in_scratch(team_, {layout, Residence::device, order}, square_.type(),
                      number * side() * side() * size_of(square_.type()));
  }

  /// The devices cannot reach a store, so its side of the move stops over in scratch.
  void move(const Matrix& from, const Matrix& to) {
    const Matrix source = from.store() ? temporary(from.layout(), from.order(), 0) : from;
    const Matrix target = to.store() ? temporary(to.layout(), to.order(), from.store() ? 1 : 0) : to;
    if (from.store()) read_matrix(team_, from, source);
    redistribute(team_, source, target);
    if (to.store()) write_matrix(team_, target, to);
  }

  void on_worker(int owner, const Matrix& block) {
    const Runs all = Runs::range(0, block.rows());
    team_.run([&] {
      for (Worker& worker : team_.workers()) {
        if (worker.number() == owner)
          symmetrize(worker.device(), Queue::store, block.view(worker, all, all), op_);
      }
    });
  }

  Team& team_;
  Matrix square_;
  Op op_;
  Index scratch_bytes_;
};

}  // namespace

void symmetrize(Device& device, Queue queue, const View& square, Op op) {
  const Runs lines = Runs::range(0, square.rows.count);
  const Mask lower{Triangle::lower, op == Op::c ? OnDiagonal::real : OnDiagonal::stored};
  device.copy_triangle(queue, {turned(square, op), square, lines, lines, lower});
}

void symmetrize(Team& team, const Matrix& square, const Runs& rows, Op op, Index scratch_bytes) {
  if (square.store() && square.store()->whole())
    return symmetrize_in_store(team, square, rows, op, scratch_bytes);
  SpreadMirror spread(team, square, op, scratch_bytes);
  spread.rectangle(Runs::range(0, rows.start), rows);
  spread.diagonal(rows);
}

Matrix in_scratch(Team& team, const Operand& operand, Type type, Index offset) {
  std::vector<View> shares;
  for (const Worker& worker : team.workers()) {
    const auto [rows, cols] = operand.layout.share(worker.number());
    shares.push_back(View::aligned(worker.scratch() + offset, type, rows.count, cols.count, operand.order));
  }
  return Matrix::wrap(operand, type, team.workers().front().number(), shares);
}

}  // namespace gridgemm::detail
