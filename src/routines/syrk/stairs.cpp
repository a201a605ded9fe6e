#include "routines/syrk/stairs.hpp"

#include "routines/gemm/plan.hpp"

namespace gridgemm::detail {
namespace {

void add_stairs(const Share& of_c, const Share& positions, Index stair, bool squares,
                std::vector<Share>& stairs) {
  const auto [rows, cols] = of_c.at(positions);
  if (rows.count == 0 || cols.count == 0 || rows.start > cols[cols.count - 1]) return;
  const Index longer = std::max(rows.count, cols.count);
  const Index cut =
      squares && starts_with(cols, rows) ? padded_lines(rows.count) : round_up(longer / 2, stair);
  if (longer <= cut || rows[rows.count - 1] <= cols.start) return stairs.push_back(positions);
  for (const Runs& half : {Runs::range(0, cut), Runs::range(cut, longer - cut)}) {
    add_stairs(of_c,
               rows.count == longer ? Share{positions.rows.at(half), positions.cols}
                                    : Share{positions.rows, positions.cols.at(half)},
               stair, squares, stairs);
  }
}

}  // namespace

std::vector<Share> stairs_over(const Share& of_c, Index stair, bool squares) {
  std::vector<Share> stairs;
  add_stairs(of_c, {Runs::range(0, of_c.rows.count), Runs::range(0, of_c.cols.count)}, stair, squares,
             stairs);
  return stairs;
}

}  // namespace gridgemm::detail
