#include "routines/gemm/planner/sizes.hpp"

#include "routines/gemm/planner/slabs.hpp"
#include "routines/syrk/triangle_blocks.hpp"

#include <bit>
#include <numeric>

namespace gridgemm::detail {
namespace {

constexpr Index smallest_block = 64;
constexpr Index smallest_panel = 16;
constexpr Index ample_panel = 8192;

/// One of `parts` equal parts, aligned for the GEMM where that costs little balance.
Index part_of(Index extent, Index parts) {
  const Index part = std::max<Index>(ceil_div(extent, parts), 1);
  return parts == 1 ? part : round_up(part, part >= 8192 ? 128 : part >= 1024 ? 16 : 1);
}

/// Each owner gets one tile, which balances exactly and keeps its part of a file contiguous. Along k that
/// takes lcm(rows, cols) tiles, which we limit so that a schedule does not grow with the grid.
Shape balanced_tiles(const Problem& problem, const Grid& grid) {
  const Shape& shape = problem.shape;
  const Index rows = grid.along_m.size;
  const Index cols = grid.along_n.size;
  const Index layers = grid.along_k.size;
  const bool by_rows = slabs_are_rows(shape);
  // Each strip has a tile for each owner, and a triangle is spread as evenly.
  const Index turns = problem.gram || problem.triangle ? most_strips : 1;
  return {problem.in_slabs && by_rows ? slab_tile(shape, rows) : part_of(shape.m, turns * rows),
          problem.in_slabs && !by_rows ? slab_tile(shape, cols * layers)
                                       : part_of(shape.n, turns * cols * layers),
          part_of(shape.k, layers * std::min(std::lcm(rows, cols), 16 * std::max(rows, cols)))};
}

/// A step has a segment for each class that it takes, so it takes no more than all owners need.
Index widest_panel(const Plan& plan) {
  return std::max<Index>(Geometry(plan).classes.most(), 1) * classes_of_all_owners(plan.grid_shape());
}

}  // namespace

Plan leanest_plan(const Problem& problem, const Grid& grid, const Residences& residences,
                  const Choices& choices) {
  Plan plan{problem.shape, problem.type, grid, problem.a, problem.b, problem.c};
  plan.a.residence = residences[0];
  plan.b.residence = residences[1];
  plan.c.residence = residences[2];
  plan.triangle = problem.triangle;
  if (problem.gram) plan.b.borrowed = b_is_a_view(grid);
  plan.distribute(grid, choices.tile ? Shape{*choices.tile, *choices.tile, *choices.tile}
                                     : balanced_tiles(problem, grid));
  plan.block_rows = block_options(plan.a.layout.rows.most()).back();
  plan.block_cols = block_options(plan.b.layout.cols.most()).back();
  plan.panel = std::min(smallest_panel, widest_panel(plan));
  plan.lookahead = choices.lookahead.value_or(1);
  return plan;
}

// Longer tiles leave some owners without any, but make fewer messages, and steps that need no packing.
std::vector<Shape> tile_options(const Plan& lean, const Choices& choices) {
  std::vector<Shape> tiles{lean.tile()};
  const Index layers = lean.grid.along_k.size;
  Index parts = ceil_div(ceil_div(lean.shape.k, layers), tiles.back().k);
  while (!choices.tile && parts > 1 && tiles.back().k < ample_panel / 4) {
    parts = ceil_div(parts, 4);
    tiles.push_back({tiles.back().m, tiles.back().n, part_of(lean.shape.k, layers * parts)});
  }
  return tiles;
}

// The sizes of 1, 2, 3, 4, 6, 8, 12 ... equal parts.
std::vector<Index> block_options(Index extent) {
  std::vector<Index> sizes;
  for (Index parts = 1; sizes.empty() || sizes.back() > smallest_block;
       parts += std::max<Index>(Index(std::bit_floor(std::uint64_t(parts))) / 2, 1)) {
    sizes.push_back(part_of(extent, parts));
  }
  return sizes;
}

// A step lasts about a second at most, so that progress shows.
std::vector<Index> panel_options(const Plan& plan, const Machine& machine) {
  const auto [rows, cols, layers] = plan.grid_shape();
  const double per_k = flops({ceil_div(plan.shape.m, rows), ceil_div(plan.shape.n, cols), 1}, plan.type);
  const double one_second =
      std::clamp(machine.flops.at(std::size_t(plan.type)) / std::max(per_k, 1.0), 2048.0, 0x1p30);
  const Index widest = widest_panel(plan);
  std::vector<Index> widths{std::min(smallest_panel, widest)};
  while (widths.back() < std::min(widest, Index(one_second)))
    widths.push_back(std::min(2 * widths.back(), widest));
  return {widths.rbegin(), widths.rend()};
}

bool wastes_scratch(const Plan& plan, const Geometry& geometry) {
  const bool in_planes = plan.arithmetic.in_planes();
  Index operands = 0;
  for (const Operand* operand : {&plan.a, &plan.b, &plan.c})
    operands += operand->layout.largest_share() * size_of(plan.type);
  // Triangles cannot use Strassen's halves, whose planes are a quarter of the size.
  if (plan.triangle || geometry.stair) operands += 3 * operands / 2;
  if (in_planes && geometry.records_offset() > std::max(operands, 16 * MiB)) return true;
  // Products of residues are so fast that they gain from wider steps.
  return geometry.width > ample_panel * (in_planes ? 2 : 1) && geometry.a_bytes + geometry.b_bytes > 64 * MiB;
}

}  // namespace gridgemm::detail
