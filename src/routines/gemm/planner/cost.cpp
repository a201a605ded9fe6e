#include "routines/gemm/planner/cost.hpp"

#include <bit>
#include <numeric>

namespace gridgemm::detail {
namespace {

double corner(double side) { return side > 0 ? side * side / 2 : 0; }

/// The part of these rows of A that the busiest worker multiplies.
double nonzero_share(const Plan& plan, const TriangularA& triangle, const Runs& rows) {
  const auto [height, width, layers] = plan.grid_shape();
  const auto k = double(plan.shape.k);
  const double margin =
      double(triangle.stair * height + plan.tile().m * (height - 1) + plan.tile().k * (layers - 1)) / 2;
  const auto diagonal = double(rows.start + triangle.mask.shift);
  const double shortest =
      margin + (triangle.mask.triangle == Triangle::lower ? diagonal : k - diagonal - double(rows.count));
  const auto terms_up_to = [&](double length) { return corner(length) - corner(length - k); };
  return (terms_up_to(shortest + double(rows.count)) - terms_up_to(shortest)) / (double(rows.count) * k);
}

/// The part of the window's terms that is multiplied: all, or those on one side of a staircase.
double multiplied_share(const Plan& plan, const Geometry& g) {
  const Share window =
      plan.window.value_or(Share{Runs::range(0, plan.shape.m), Runs::range(0, plan.shape.n)});
  if (window.elements() == 0 || plan.shape.k == 0) return 1;
  if (plan.triangle) return nonzero_share(plan, *plan.triangle, window.rows);
  if (!g.stair) return 1;
  const auto height = double(window.rows.count);
  const auto width = double(window.cols.count);
  const double margin = double(*g.stair * std::max(plan.grid.along_m.size, plan.grid.along_n.size) +
                               (plan.grid.size() > 1 ? plan.tile().m : 0)) /
                        2;
  const double reach =
      double(window.rows.start - window.cols.start) + height - margin;  // of the corner below
  return 1 -
         (corner(reach) - corner(reach - height) - corner(reach - width) + corner(reach - height - width)) /
             (height * width);
}

/// Converting both panels, and multiplying them on the tensor cores.
double converted_seconds(const Plan& plan, const Geometry& g, const Machine& machine, double rows,
                         double cols, double depth) {
  // Reading, reducing and writing the sums costs as much as this much more k.
  const double epilogue = g.strassen ? 450 : 350;
  const double planes = g.products() * plan.arithmetic.planes(plan.type);
  const auto whole_tiles = [&](double extent) {
    return double(round_up(g.part(Index(extent)), 8 * machine.granule));
  };
  const double products = 2 * planes * whole_tiles(rows) * whole_tiles(cols) *
                          (double(padded_depth(g.part(Index(depth)))) + epilogue);
  // Strassen's seven sums read twelve quarters.
  const auto element = double(size_of(plan.type));
  // On one worker, the rows of a Gram product's strip have the planes of its first columns.
  const double lines =
      g.stair && plan.grid.size() == 1 && plan.a.conjugate == plan.b.conjugate && g.blocks() == 1
          ? std::max(rows, cols)
          : rows + cols;
  const double traffic = lines * depth * (g.strassen ? 3 * element + planes / 4 : element + planes);
  return 3 * g.products() * machine.launch + multiplied_share(plan, g) * products / machine.int8_ops +
         1.2 * traffic / machine.memory_bandwidth;
}

/// The sample, a scan of each of A and B, and the host's work on each of their lines.
double selection_seconds(const Plan& plan, const Machine& machine) {
  constexpr double per_line = 30e-9;
  double seconds = per_line * double(plan.shape.m + plan.shape.n + 2 * std::min<Index>(plan.shape.k, 16384));
  for (const Operand* operand : {&plan.a, &plan.b}) {
    const auto bytes = double(operand->layout.largest_share() * size_of(plan.type));
    seconds += 16 * machine.launch + 1.5 * bytes / machine.memory_bandwidth +
               streaming_seconds(operand->residence, bytes, plan, machine);
  }
  return seconds;
}

double gemm_seconds(const Plan& plan, const Geometry& g, const Machine& machine, double rows, double cols,
                    double depth) {
  if (plan.arithmetic.converts()) return converted_seconds(plan, g, machine, rows, cols, depth);
  const bool fastest_form =
      plan.arithmetic.method == Method::tf32 ||
      ((g.pack_a || plan.a.order == Order::column_major) && (g.pack_b || plan.b.order == Order::row_major));
  const double rate = (plan.arithmetic.method == Method::tf32 ? machine.int8_ops / 4
                                                              : machine.flops.at(std::size_t(plan.type))) *
                      (fastest_form ? 1 : machine.other_forms);
  const auto rounded = [&](double extent) {  // a single row or column is a matrix-vector product
    return extent <= 1 ? extent : double(round_up(Index(extent), machine.granule));
  };
  depth = std::max(depth, 1.0);
  const double area = rounded(rows) * rounded(cols);
  const double arithmetic =
      flops({1, 1, 1}, plan.type) * area * depth * multiplied_share(plan, g) *
      machine.overhead(area, g.steps == 1 ? 2 * depth : depth);  // one step does not read C
  const double traffic = (rows * depth + depth * cols + rows * cols) * double(size_of(plan.type));
  return machine.launch + std::max(arithmetic / rate, traffic / machine.memory_bandwidth);
}

/// A collective on `segments` equal parts of the bytes, whose roots are the members in turn. They go round a
/// ring, so the busiest link carries all but the smallest member's part, which is no more than it owns of
/// `axis`.
double collective_seconds(const Fiber& fiber, double bytes, Index segments, const Axis& axis,
                          const Machine& machine) {
  if (fiber.size == 1) return 0;
  const Link link = link_along(fiber, machine);
  const double owned = double(axis.owned(axis.procs - 1).count) / double(std::max<Index>(axis.most(), 1));
  const Index turns = segments / fiber.size;
  const double smallest_part = std::min(double(turns) / double(segments), owned / (owned + fiber.size - 1));
  const Index calls = segments % fiber.size == 0 ? turns : segments;  // all-gathers, or else broadcasts
  return (bytes * (1 - smallest_part) + machine.collective_overhead) / link.bandwidth +
         link.latency * double(calls - 1 + std::bit_width(unsigned(fiber.size - 1)));
}

}  // namespace

bool all_have_own_tiles(const Plan& plan) {
  const auto [rows, cols, layers] = plan.grid_shape();
  return !plan.owners_take_turns && rows * cols > 1 &&
         classes_of_all_owners(plan.grid_shape()) == Index{rows} * cols && std::gcd(rows, cols) == 1;
}

Link link_along(const Fiber& fiber, const Machine& machine) {
  const int node = machine.workers_per_node;
  const int span = fiber.size * fiber.stride;
  if (fiber.workers <= node || node % span == 0) return machine.inside;
  // A line enters and leaves a node once, however many members it has there.
  const int members = std::clamp(node / fiber.stride, 1, fiber.size);
  return {std::min(machine.between.bandwidth * members / node, machine.inside.bandwidth),
          machine.between.latency};
}

double reader_seconds(double bytes, const Plan& plan, const Machine& machine) {
  return bytes * std::min(plan.grid.size(), machine.workers_per_rank) / machine.reader_bandwidth();
}

double streaming_seconds(Residence residence, double bytes, const Plan& plan, const Machine& machine) {
  if (residence == Residence::device) return 0;
  const double chunks = 1 + bytes / double(plan.chunk);
  const double upload = bytes / machine.host.bandwidth + chunks * machine.host.latency;
  if (residence == Residence::host) return upload;
  const int neighbours = std::min(plan.grid.size(), machine.workers_per_node);
  const double transfer =
      std::max({bytes * plan.grid.size() / machine.file_system_bandwidth,
                bytes * neighbours / machine.file.bandwidth, reader_seconds(bytes, plan, machine)});
  return std::max(upload, transfer + chunks * machine.file.latency);
}

Cost predict(const Plan& plan, const Geometry& g, const Machine& whole) {
  if (g.blocks() == 0) return {};
  const Machine machine = with_active(whole, plan.grid.size());
  const auto& [along_m, along_n, along_k] = plan.grid;
  const auto element = double(size_of(plan.type));
  const auto steps = double(g.steps);
  const double rounds = steps * double(g.blocks());
  // An average block and step.
  const double rows = double(g.local_rows) / double(g.row_blocks);
  const double cols = double(g.local_cols) / double(g.col_blocks);
  Axis layers = g.classes;
  layers.procs = along_k.size;
  const double depth = double(layers.most()) / steps;
  const auto copy_seconds = [&](double bytes) {
    return machine.launch + 2 * bytes / machine.memory_bandwidth;
  };

  double copy = 0;  // takes memory bandwidth from the product, so it is never hidden
  double load = 0;
  double send = 0;
  const auto fetch = [&](const Operand& operand, const Fiber& sharers, double bytes, bool by_chunks) {
    const double owners_part = bytes / double(std::min<Index>(g.classes_per_step, sharers.size));
    if (operand.residence == Residence::device) copy += copy_seconds(owners_part);
    load += streaming_seconds(operand.residence, owners_part, plan, machine);
    if (operand.residence == Residence::host && by_chunks)
      load += machine.kernel_wait * owners_part / double(plan.chunk);
    const Axis& owners = &operand == &plan.a ? operand.layout.cols : operand.layout.rows;
    send += collective_seconds(sharers, bytes, g.classes_per_step, owners, machine);
  };
  if (g.pack_a)
    fetch(plan.a, along_n, rows * depth * element, !g.transpose_a && plan.a.order != Order::column_major);
  if (g.pack_b)
    fetch(plan.b, along_m, cols * depth * element, !g.transpose_b && plan.b.order != Order::row_major);
  const double multiply = gemm_seconds(plan, g, machine, rows, cols, depth) + copy;

  const bool residues = plan.arithmetic.method == Method::residues;
  const double selection = residues ? selection_seconds(plan, machine) : 0;
  double reduce = 0;
  double store = 0;
  double drain = 0;
  if (!g.in_place) {
    const double bytes = rows * cols * element;
    const auto slices = double(g.slices);
    const Index roots = std::min<Index>(along_k.size, ceil_div(g.cols, plan.c.layout.cols.tile));
    const Index roots_per_slice = g.slices_rows ? roots : ceil_div(roots, g.slices);
    reduce = slices * collective_seconds(along_k, rows * cols * double(g.reduce_entry) / slices,
                                         roots_per_slice, plan.c.layout.cols, machine);
    if (plan.arithmetic.method != Method::magnitudes)
      store = streaming_seconds(plan.c.residence, bytes / double(roots), plan, machine);
    const int planes = plan.arithmetic.in_planes() ? plan.arithmetic.planes(plan.type) : 0;
    const double rebuilt = g.stair ? multiplied_share(plan, g) : 1;
    drain = slices * copy_seconds(rebuilt * (bytes + rows * cols * planes) / slices);
  }

  // A step takes as long as its busiest queue, and no less than its panels' slot needs to come round. Members
  // do not keep in step, so some of the lookahead goes into waiting for the slowest.
  const double usable_slots = double(g.slots) - (g.slots > 1 && send > 0 ? 0.25 : 0);
  const bool one_host_thread = plan.c.residence == Residence::file;
  const auto period_finishing = [&](double part_of_block) {
    return std::max({multiply, send + reduce * part_of_block, (reduce + store) * part_of_block,
                     load + (one_host_thread ? store * part_of_block : 0),
                     (load + send + multiply) / usable_slots});
  };
  const double period = period_finishing(0);
  const double later_steps = (steps - 1) * period + (rounds - steps) * period_finishing(1 / steps);
  const auto slices = double(std::max<Index>(g.slices, 1));
  const double last_finish =
      std::max(reduce + store - multiply * (1 - 1 / slices), (reduce + store) / slices);
  const double drains = drain * double(g.blocks());

  // Starting early gains no more than the later steps' transfers can spare.
  double start = load + send;
  const double slack = rounds > 1 ? (period - std::max(load, send)) * (rounds > 2 ? 1.5 : 1) : start;
  const double extra_gemm = gemm_seconds(plan, g, machine, rows, cols, 0);
  if (plan.start == Start::ramp) {
    const double latency = collective_seconds(along_m, 0, g.classes_per_step, plan.b.layout.rows, machine) +
                           collective_seconds(along_n, 0, g.classes_per_step, plan.a.layout.cols, machine);
    start = std::max({start / 8, start - multiply / 2, start - slack}) +
            (rounds > 2 ? 4 : 3) * (extra_gemm + latency);
  } else if (plan.start == Start::own_tiles) {
    const double own =
        g.classes_per_step < Index{along_m.size} * along_n.size ? 0 : multiply / double(g.classes_per_step);
    start = std::max({load, start - own, start - slack}) +
            double(std::min<Index>(g.classes_per_step - 1, 2)) * extra_gemm;
  }
  return {.total = selection + start + multiply + later_steps + drains + last_finish,
          .compute = selection + rounds * multiply + drains,
          .communication = rounds * send + double(g.blocks()) * reduce,
          .step = multiply,
          .selection = selection,
          .streaming = rounds * load + double(g.blocks()) * store};
}

Index bytes_received(const Plan& plan, int worker) {
  if (worker >= plan.grid.size()) return 0;
  const Geometry g(plan);
  const Share a = plan.a.layout.share(worker);
  const Share b = plan.b.layout.share(worker);
  Axis layers = g.classes;
  layers.procs = plan.grid.along_k.size;
  const Index depth = layers.owned(plan.grid.along_k.place(worker)).count;
  const auto in_panels = [](Index lines, Index block) {
    return lines == 0 ? 0 : lines / block * padded(block) + padded(lines % block);
  };
  const Index elements = g.col_blocks * in_panels(a.rows.count, g.rows) * (depth - a.cols.count) +
                         g.row_blocks * in_panels(b.cols.count, g.cols) * (depth - b.rows.count);
  return elements * size_of(plan.type) +
         (layers.procs - 1) * plan.c.layout.share(worker).elements() * g.reduce_entry;
}

Index most_bytes_received(const Plan& plan) {
  Index most = 0;
  for (int worker = 0; worker < plan.grid.size(); ++worker)
    most = std::max(most, bytes_received(plan, worker));
  return most;
}

}  // namespace gridgemm::detail
