#include "scalapack/arguments.hpp"

#include <array>
#include <limits>

namespace gridgemm::detail::scalapack {
namespace {

constexpr std::string_view op_letters = "nNtTcC";

/// An argument's value and position.
struct Extent {
  Index value;
  int position;
};

/// Keeps the earliest fault, as 100 x position + entry.
class Faults {
 public:
  void require(bool holds, int position, int entry = 0) {
    if (!holds) first_ = std::min(first_, 100 * position + entry);
  }

  /// The descriptor is argument `at`, and the submatrix's row and column are the two before it.
  void check(const Submatrix& x, Extent rows, Extent cols, int at, int context, const ProcessGrid& grid) {
    const Descriptor& d = x.descriptor;
    require(rows.value >= 0, rows.position);
    require(cols.value >= 0, cols.position);
    require(x.row >= 1, at - 2);
    require(x.col >= 1, at - 1);
    require(d.known_type, at, 1);
    if (!d.known_type) return;

    const bool empty = rows.value == 0 || cols.value == 0;
    const std::array entries{d.context == context,
                             d.rows >= (empty ? 0 : 1),
                             d.cols >= (empty ? 0 : 1),
                             d.first_rows >= 1,
                             d.first_cols >= 1,
                             d.block_rows >= 1,
                             d.block_cols >= 1,
                             d.source_row >= Descriptor::replicated && d.source_row < grid.rows,
                             d.source_col >= Descriptor::replicated && d.source_col < grid.cols,
                             d.ld >= 1};
    for (int entry = 2; const bool holds : entries) require(holds, at, entry++);
    if (empty) return;
    if (d.rows > 0 && d.cols > 0) {
      require(x.row - 1 + rows.value <= d.rows, at - 2);
      require(x.col - 1 + cols.value <= d.cols, at - 1);
    }
    if (first_ != none) return;
    const Distribution layout = d.layout(grid);
    const Index local_rows = layout.rows.owned(grid.row % layout.rows.procs).count;
    require(d.ld >= local_rows || layout.cols.owned(grid.col % layout.cols.procs).count == 0, at, 11);
  }

  [[nodiscard]] int code() const { return first_ == none ? 0 : first_ % 100 == 0 ? -first_ / 100 : -first_; }

 private:
  static constexpr int none = std::numeric_limits<int>::max();
  int first_ = none;
};

}  // namespace

Descriptor::Descriptor(const int* entries)
    : known_type(entries[0] == 1 || entries[0] == 2), context(entries[1]) {
  if (!known_type) return;
  const int* blocks = entries + (entries[0] == 2 ? 6 : 4);
  rows = entries[2];
  cols = entries[3];
  first_rows = entries[4];
  first_cols = entries[5];
  block_rows = blocks[0];
  block_cols = blocks[1];
  source_row = blocks[2];
  source_col = blocks[3];
  ld = blocks[4];
}

Distribution Descriptor::layout(const ProcessGrid& grid) const {
  const auto axis = [](int extent, int block, int first, int procs, int source) {
    return source == replicated ? Axis::cyclic(extent, extent, 1) : Axis{extent, block, first, procs, source};
  };
  const Axis down = axis(rows, block_rows, first_rows, grid.rows, source_row);
  const Axis across = axis(cols, block_cols, first_cols, grid.cols, source_col);
  return {down, across, {down.procs, grid.cols}, {across.procs, 1}};
}

Call Call::read(char precision, void* const* arguments) {
  const auto type = Type(std::string_view("sdcz").find(precision));
  const auto letter = [&](int at) { return *static_cast<const char*>(arguments[at]); };
  const auto integers = [&](int at) { return static_cast<const int*>(arguments[at]); };
  const auto scalar = [&](int at) {
    const auto part = [&](int i) {
      return is_double(type) ? static_cast<const double*>(arguments[at])[i]
                             : double(static_cast<const float*>(arguments[at])[i]);
    };
    return Scalar(part(0), is_complex(type) ? part(1) : 0);
  };
  const auto submatrix = [&](int at) {
    return Submatrix{arguments[at], *integers(at + 1), *integers(at + 2), Descriptor(integers(at + 3))};
  };
  return {type,           letter(0),       letter(1),       {*integers(2), *integers(3), *integers(4)},
          scalar(5),      submatrix(a_at), submatrix(b_at), scalar(14),
          submatrix(c_at)};
}

Op op_of(char letter) { return Op(op_letters.find(letter) / 2); }

int first_error(const Call& call, const ProcessGrid& grid) {
  if (grid.rows == -1) return -1002;
  Faults faults;
  faults.require(op_letters.find(call.op_a) != std::string_view::npos, 1);
  faults.require(op_letters.find(call.op_b) != std::string_view::npos, 2);
  if (faults.code() != 0) return faults.code();

  const Extent m{call.shape.m, 3};
  const Extent n{call.shape.n, 4};
  const Extent k{call.shape.k, 5};
  const bool plain_a = op_of(call.op_a) == Op::n;
  const bool plain_b = op_of(call.op_b) == Op::n;
  const int context = call.a.descriptor.context;
  faults.check(call.a, plain_a ? m : k, plain_a ? k : m, 10, context, grid);
  faults.check(call.b, plain_b ? k : n, plain_b ? n : k, 14, context, grid);
  faults.check(call.c, m, n, 19, context, grid);
  return faults.code();
}

}  // namespace gridgemm::detail::scalapack
