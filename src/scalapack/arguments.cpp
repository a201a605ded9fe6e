#include "scalapack/arguments.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <limits>

namespace gridgemm::detail::scalapack {
namespace {

/// A routine's arguments, in their order: an Op for A and for B, a side, a triangle (u) and a diagonal; the
/// extents m, n and k; alpha and beta (x and y), or real ones (X and Y); and an array with three more
/// arguments.
constexpr std::string_view signature_of(Level3 routine) {
  return std::array{"abmnkxAByC", "uankxAyC",  "uankXAYC",  "uankxAByC", "uankxABYC",
                    "sumnxAByC",  "sumnxAByC", "suadmnxAC", "suadmnxAC"}
      .at(std::size_t(routine));
}

constexpr bool is_array(char argument) { return argument >= 'A' && argument <= 'C'; }

/// Where that is among the arguments, from 0; or -1.
int place_of(Level3 routine, char argument) {
  for (int at = 0; const char other : signature_of(routine)) {
    if (other == argument) return at;
    at += is_array(other) ? 4 : 1;
  }
  return -1;
}

Level3 routine_of(std::string_view name) {
  const auto all = names(Level3{});
  return Level3(std::ranges::find(all, name.substr(2)) - all.begin());
}

/// The letters of an Op, in its order. A complex rank update takes only the transpose that it is named for.
std::string_view op_letters(Level3 routine, Type type) {
  if (!is_rank_update(routine) || !is_complex(type)) return "NTC";
  return is_hermitian(routine) ? "NNC" : "NT";
}

/// Keeps the earliest fault, as 100 x position + entry.
class Faults {
 public:
  void require(bool holds, int position, int entry = 0) {
    if (!holds) first_ = std::min(first_, 100 * position + entry);
  }

  void check(const Submatrix& x, int context, const ProcessGrid& grid) {
    const Descriptor& d = x.descriptor;
    const int at = x.at + 4;  // the descriptor's position, after the submatrix's row and column
    const Extent rows = x.rows;
    const Extent cols = x.cols;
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

Call Call::read(std::string_view name, void* const* arguments) {
  Call call{routine_of(name), Type(std::string_view("sdcz").find(name[1]))};
  const auto place = [&](char argument) { return place_of(call.routine, argument); };
  const auto integers = [&](int at) { return static_cast<const int*>(arguments[at]); };

  // These give 0 for what the routine lacks. Letters must be read in their order.
  const auto option = [&](char argument, std::string_view meanings) {
    if (place(argument) < 0) return std::size_t{0};
    call.letters += char(std::toupper(*static_cast<const unsigned char*>(arguments[place(argument)])));
    const std::size_t meaning = meanings.find(call.letters.back());
    if (meaning != std::string_view::npos) return meaning;
    if (call.bad_letter == 0) call.bad_letter = place(argument) + 1;
    return std::size_t{0};
  };
  const auto extent = [&](char argument) {
    return Extent{place(argument) < 0 ? 0 : *integers(place(argument)), place(argument) + 1};
  };
  const auto scalar = [&](char argument, char real_argument) {
    const int at = std::max(place(argument), place(real_argument));
    const auto part = [&](int i) {
      return is_double(call.type) ? static_cast<const double*>(arguments[at])[i]
                                  : double(static_cast<const float*>(arguments[at])[i]);
    };
    return at < 0 ? 0 : Scalar(part(0), is_complex(call.type) && at == place(argument) ? part(1) : 0);
  };
  const auto add_operand = [&](char argument, Extent rows, Extent cols, Op op) {
    const int at = place(argument);
    if (op != Op::n) std::swap(rows, cols);
    if (at >= 0)
      call.operands.push_back({at, arguments[at], *integers(at + 1), *integers(at + 2),
                               Descriptor(integers(at + 3)), rows, cols, op});
  };

  call.side = Side(option('s', "LR"));
  call.triangle = Triangle(option('u', "UL"));
  const auto op_a = Op(option('a', op_letters(call.routine, call.type)));
  const auto op_b = Op(option('b', "NTC"));
  call.diagonal = Diagonal(option('d', "NU"));
  call.alpha = scalar('x', 'X');
  call.beta = scalar('y', 'Y');

  const bool has_side = place('s') >= 0;
  const bool update = is_rank_update(call.routine);
  const Extent n = extent('n');
  const Extent m = update ? n : extent('m');
  const Extent k = !has_side ? extent('k') : call.side == Side::left ? m : n;
  call.shape = {m.value, n.value, k.value};
  add_operand('A', has_side ? k : m, k, op_a);
  update ? add_operand('B', n, k, op_a) : add_operand('B', has_side ? m : k, n, op_b);
  add_operand('C', m, n, Op::n);
  return call;
}

bool Call::has_finite_scalars() const {
  return std::ranges::all_of(std::array{alpha.real(), alpha.imag(), beta.real(), beta.imag()},
                             [](double part) { return std::isfinite(part); });
}

std::vector<int> Call::arrays_of(std::string_view name) {
  std::vector<int> places;
  for (const char argument : signature_of(routine_of(name))) {
    if (is_array(argument)) places.push_back(place_of(routine_of(name), argument));
  }
  return places;
}

int first_error(const Call& call, const ProcessGrid& grid) {
  if (grid.rows == -1) return -(100 * (call.operands.front().at + 4) + 2);
  if (call.bad_letter != 0) return -call.bad_letter;
  Faults faults;
  for (const Submatrix& operand : call.operands) faults.check(operand, call.context(), grid);
  return faults.code();
}

}  // namespace gridgemm::detail::scalapack
