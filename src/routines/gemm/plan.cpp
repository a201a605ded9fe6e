#include "routines/gemm/plan.hpp"

#include <bit>
#include <numeric>

#include "routines/ozaki/moduli_blocks.hpp"

namespace gridgemm::detail {
namespace {

Index aligned(Index bytes) { return round_up(bytes, 256); }

void cut_steps(const Plan& plan, Geometry& g) {
  const GridShape grid = plan.grid_shape();
  const int cycle = std::lcm(grid.rows, grid.cols);
  g.classes = plan.a.layout.cols;
  g.classes.procs = grid.layers * cycle;
  g.classes.source = 0;
  g.classes_per_layer = std::clamp<Index>(ceil_div(g.classes.tiles(), grid.layers), 1, cycle);

  const Index widest = std::max<Index>(g.classes.most(), 1);
  const Index panel = plan.arithmetic.in_planes() ? std::min(plan.panel, deepest_residue_step) : plan.panel;
  // A step takes a cut from each owner, so that all of them load and send at once.
  const Index together = std::clamp<Index>(
      plan.owners_take_turns ? 1 : std::min(classes_of_all_owners(grid), panel / 16), 1, g.classes_per_layer);
  const Index longest_cut = panel / together;
  g.cut = std::min({round_up(ceil_div(widest, ceil_div(widest, longest_cut)), 64), longest_cut, widest});
  g.cuts_per_class = ceil_div(widest, g.cut);
  g.classes_per_step = std::clamp<Index>(panel / widest / together * together, together, g.classes_per_layer);
  g.width = std::min(g.cut * g.classes_per_step, plan.shape.k);
  g.steps = ceil_div(g.classes_per_layer, g.classes_per_step) * g.cuts_per_class;
}

void cut_slices(const Plan& plan, Geometry& g, bool stays) {
  // Layers own columns, so a slice of rows gives each of them a part to receive. A file wants whole lines.
  const bool layered = plan.grid.along_k.size > 1;
  g.slices_rows = plan.c.order == Order::row_major || (layered && plan.c.residence != Residence::file);
  const Index lines = g.slices_rows ? g.rows : g.cols;
  const Index length = g.slices_rows ? g.cols : g.rows;
  const Index line_bytes = length * size_of(plan.type);
  Index slice = stays ? lines : 4 * plan.chunk / line_bytes;
  // The first slice's product is all that a reduction cannot hide.
  if (layered) slice = std::min(slice, std::max(ceil_div(lines, 8), 8 * MiB / line_bytes));
  const bool in_planes = plan.arithmetic.in_planes();
  const Index tile = in_planes ? 256 : 128;  // the GEMM's
  if (slice > tile && slice < lines) slice -= slice % tile;
  if (in_planes && g.slices_rows && plan.c.order == Order::column_major)
    slice = padded_lines(std::max<Index>(slice, 1));
  g.slice = std::clamp<Index>(slice, 1, lines);
  g.slices = ceil_div(lines, g.slice);
  g.reduce_bytes = layered ? aligned(g.slice * length * g.reduce_entry) : 0;
}

/// Whether an operand's panels must be packed. `fastest` is the order in which each k is contiguous.
bool packs(const Plan& plan, const Geometry& g, const Operand& operand, const Fiber& sharers, Order fastest) {
  const bool one_run =
      g.classes_per_layer == 1 || (g.classes_per_step == 1 && g.classes.tiles() <= g.classes.procs);
  const bool blas_can_conjugate = operand.order != plan.c.order;
  if (sharers.size > 1 || operand.residence != Residence::device || !one_run) return true;
  return !plan.arithmetic.converts() &&
         ((operand.conjugate && !blas_can_conjugate) || (plan.repack && operand.order != fastest));
}

}  // namespace

Algorithm algorithm_of(const GridShape& grid, const Choices& choices) {
  if (choices.algorithm) return *choices.algorithm;
  if (grid.layers == 1) return Algorithm::stationary_c;
  if ((grid.rows == 1) == (grid.cols == 1)) return Algorithm::split_k;
  return grid.cols == 1 ? Algorithm::stationary_a : Algorithm::stationary_b;
}

// With the whole cycle, all owners send equally much.
Index classes_of_all_owners(const GridShape& grid) {
  const int cycle = std::lcm(grid.rows, grid.cols);
  return cycle <= 16 ? cycle : std::max(grid.rows, grid.cols);
}

void Plan::distribute(const Grid& new_grid, const Shape& tile) {
  grid = new_grid;
  const auto& [along_m, along_n, along_k] = grid;
  const Axis m = Axis::cyclic(shape.m, tile.m, along_m.size);
  // An axis that appears twice has the same tiles both times, and differs only in how widely they are dealt.
  const Axis c_cols = Axis::cyclic(shape.n, tile.n, along_n.size * along_k.size);
  Axis b_cols = c_cols;
  b_cols.procs = along_n.size;
  Axis a_cols = Axis::cyclic(shape.k, tile.k, grid.size());
  Axis b_rows = a_cols;
  a_cols.procs = along_k.size * along_n.size;
  b_rows.procs = along_k.size * along_m.size;

  a.layout = {m, a_cols, Spread::over(along_m), Spread::over(along_k, along_n)};
  b.layout = {b_rows, b_cols, Spread::over(along_k, along_m), Spread::over(along_n)};
  c.layout = {m, c_cols, Spread::over(along_m), Spread::over(along_n, along_k)};
}

Plan Plan::with_k(Index k) const {
  Plan plan = *this;
  plan.shape.k = plan.a.layout.cols.extent = plan.b.layout.rows.extent = k;
  return plan;
}

Geometry::Geometry(const Plan& plan) {
  cut_steps(plan, *this);

  const Axis& down = plan.a.layout.rows;
  const Axis& across = plan.b.layout.cols;
  const auto& window = plan.window;
  local_rows = (window ? down.sub(window->rows.start, window->rows.count) : down).most();
  local_cols = (window ? across.sub(window->cols.start, window->cols.count) : across).most();
  rows = std::min(plan.block_rows, down.most());
  cols = std::min(plan.block_cols, across.most());
  row_blocks = ceil_div(local_rows, plan.block_rows);
  col_blocks = ceil_div(local_cols, plan.block_cols);

  pack_a = (plan.triangle && plan.a.borrowed) ||
           packs(plan, *this, plan.a, plan.grid.along_n, Order::column_major);
  pack_b = packs(plan, *this, plan.b, plan.grid.along_m, Order::row_major);
  const bool in_planes = plan.arithmetic.in_planes();
  const bool stays = plan.grid.along_k.size == 1 && plan.c.residence == Residence::device;
  in_place = stays && !in_planes;

  const Index element = size_of(plan.type);
  slots = std::clamp<Index>(blocks() * steps, 1, plan.lookahead + 1);
  a_bytes = pack_a ? aligned(padded(rows) * width * element) : 0;
  b_bytes = pack_b ? aligned(padded(cols) * width * element) : 0;
  transpose_a = plan.repack && plan.a.residence == Residence::host && plan.a.order != Order::column_major;
  transpose_b = plan.repack && plan.b.residence == Residence::host && plan.b.order != Order::row_major;
  upload_bytes = (transpose_a ? a_bytes : 0) + (transpose_b ? b_bytes : 0);

  const bool residues = plan.arithmetic.method == Method::residues;
  strassen = plan.strassen && residues && stays && !plan.arithmetic.infinities && !plan.triangle;
  if (residues && !strassen) stair = plan.stair;
  const Index planes = plan.arithmetic.planes(plan.type);
  converted_a_bytes = aligned(planes * padded_lines(part(rows)) * padded_depth(part(width)));
  converted_b_bytes = aligned(planes * padded_lines(part(cols)) * padded_depth(part(width)));
  reduce_word = !residues ? 8 : plan.grid.along_k.size <= 65535 / 255 ? 2 : 4;
  reduce_entry = in_planes ? round_up(planes * reduce_word, 8) : element;
  if (in_planes) {
    const auto side = [&](Index lines) { return std::clamp<Index>(padded_lines(part(lines)), 64, 4096); };
    workspace_bytes = 8 * side(rows) * side(cols);
    records_bytes = ModuliBlocks(plan.shape).count() * block_record_bytes +
                    (down.most() + across.most()) * line_record_bytes +
                    (plan.shape.k <= longest_balanced_k ? plan.shape.k * shift_bytes : 0);
  }
  if (in_place || blocks() == 0) return;

  const bool by_columns = plan.c.order == Order::column_major;
  const Index lines = by_columns ? cols : rows;
  const Index length = by_columns ? rows : cols;
  cut_slices(plan, *this, stays);
  sums = stays ? 1 : std::min<Index>(blocks(), 2);
  sum_bytes = aligned(lines * (in_planes ? planes * plan.arithmetic.sum_word() * padded_lines(length)
                                         : padded(length) * element));
}

Index staging_chunk(const Footprint& spare, const Shape& shape, Type type, int workers) {
  const auto [m, n, k] = shape;
  const Index share = std::max({m * k, k * n, m * n}) / workers * size_of(type);
  const Index useful = std::max(share / 4, 128 * std::max({m, n, k}));  // the latter for the check's vectors
  const Index chunk = std::min({spare.device / 16, spare.host / 12, useful});
  return Index(std::bit_floor(std::uint64_t(std::clamp(chunk, smallest_chunk, largest_chunk))));
}

Footprint footprint(const Plan& plan, const Geometry& geometry) {
  const Footprint shares = share_bytes(plan);
  return {shares.device + geometry.scratch_bytes() + device_chunks * plan.chunk,
          shares.host + (ring_chunks + bounce_chunks + check_chunks) * plan.chunk + geometry.records_bytes};
}

Footprint share_bytes(const Plan& plan) {
  Footprint bytes;
  for (const Operand* operand : {&plan.a, &plan.b, &plan.c}) {
    if (operand->borrowed) continue;
    const Index share = View::room(operand->layout.rows.most(), operand->layout.cols.most(), operand->order) *
                        size_of(plan.type);
    if (operand->residence == Residence::device) bytes.device += share;
    if (operand->residence == Residence::host) bytes.host += share;
  }
  return bytes;
}

}  // namespace gridgemm::detail
