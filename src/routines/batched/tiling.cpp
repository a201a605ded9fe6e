#include "routines/batched/tiling.hpp"

#include "check/totals.hpp"
#include "check/vectors.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "kernels/batch/totals.hpp"

namespace gridgemm::detail {
namespace {

constexpr Index longest = Index{1} << 30;  ///< of a GEMM's extents, folded or not

}  // namespace

Tiling::Tiling(const Batch& batch, const Partition& partition, const Terms& given_terms)
    : terms(given_terms) {
  for (const WorkerPart& part : partition.parts) {
    for (const TileBuffer buffer : std::span(streamed_buffers).subspan(1)) {
      if (part.source(buffer) && !part.source(buffer)->resident())
        streams = loaded_.at(std::size_t(buffer)) = true;
    }
  }
  streams_rows = loaded_[std::size_t(TileBuffer::a)] || loaded_[std::size_t(TileBuffer::c)];
  choose_packing(batch);

  for (const WorkerPart& part : partition.parts) {
    pages = std::max(part.pages.count, pages);
    rows = std::clamp((streams_rows ? part.rows : part.kept).count, rows, longest);
  }
  cols = std::clamp<Index>(batch.shape().n, 1, longest);
  depth = multiplies ? std::min(batch.a.cols, longest) : 1;
  pages = std::min(pages, longest / std::max(rows, cols));

  // Beyond a size that fills a GPU, a larger tile only saves loading an operand again.
  const Index wanted = std::min(terms.memory, streams ? 2 * GiB : 128 * MiB);
  for (lay_out(batch); scratch_bytes() > wanted; lay_out(batch)) {
    Index* best = nullptr;
    Index least = 0;
    for (Index* extent : {&pages, &rows, &cols, &depth}) {
      if (*extent == 1 || (terms.fused && extent == &depth)) continue;
      const Index before = std::exchange(*extent, ceil_div(*extent, 2));
      lay_out(batch);
      if (best == nullptr || scratch_bytes() < least)
        std::tie(best, least) = std::pair(extent, scratch_bytes());
      *extent = before;
    }
    if (best == nullptr) break;
    *best = ceil_div(*best, 2);
  }
  mirrors = batch.gram && !partition.by_rows && std::min(rows, cols) >= batch.a.rows && !terms.given;
  if (scratch_bytes() <= terms.memory) return;
  throw everywhere(out_of_memory("out of memory: this batch needs {} more than the cap (--memory) leaves",
                                 format_bytes(scratch_bytes() - terms.memory)));
}

TileWork Tiling::work_of(const Batch& batch, const WorkerPart& part, int merging_workers) const {
  const bool reduces = batch.reduce != Reduction::none;
  const Type total = kernels::total_type(batch.type(), batch.reduce == Reduction::sumsq);
  TileWork work{.sizes = *this,
                .pages = part.pages.count,
                .kept = part.kept,
                .n = batch.shape().n,
                .k = multiplies ? batch.a.cols : 0,
                .rows = batch.rows,
                .counts_all_rows = streams_rows,
                .operands = {{{batch.rows.has_value()}}},
                .has_b = batch.b.has_value(),
                .gram = batch.gram.has_value(),
                .c_is_column = batch.c && batch.c->cols == 1,
                .computes = !terms.given || (reduces && !sums_first),
                .checks = terms.check,
                .check_reloads = terms.check && streams && multiplies && depth < batch.a.cols,
                .given = terms.given.has_value(),
                .reduces = reduces,
                .merging_workers = merging_workers,
                .total = {0, offset(TileBuffer::totals), size_of(total)}};
  for (const TileBuffer buffer : std::span(streamed_buffers).subspan(1)) {
    if (const auto& source = part.source(buffer))
      work.operands.at(std::size_t(buffer)) = {!source->resident(), source->pages.count == 1};
  }
  return work;
}

void Tiling::choose_packing(const Batch& batch) {
  const auto [m, n, k] = batch.shape();
  multiplies = batch.b && k > 0 && batch.alpha != 0.0;
  // With fewer rows, their GEMM is quicker than one row in wider arithmetic.
  constexpr Index many_rows = 256;
  sums_first =
      batch.reduce == Reduction::sum && (terms.given || (multiplies && m >= many_rows && !terms.in_order));
  direct = batch.reduce == Reduction::none;
  order = batch.result.matrix.order();
  if (!multiplies || sums_first || (terms.given && direct)) return;

  const bool own_weights = batch.inner && batch.inner->pages > 1;
  a_by_page = batch.a.pages > 1;
  b_by_page = batch.b->pages > 1 || own_weights;
  masks_a = own_weights && !a_by_page;
  const auto conjugated = [&](const Stack& stack) { return stack.matrix.operand().conjugate; };
  packs_a = batch.rows || batch.inner || conjugated(batch.a);
  packs_b = batch.inner || conjugated(*batch.b) || batch.gram == Op::c;
  a_order = batch.a.matrix.order();
  b_order = batch.b->matrix.order();

  // Narrow pages are worth turning, so that they fold into one GEMM, if the shared operand is much larger.
  constexpr Index narrow = 128;
  const Index across = b_by_page ? n : m;
  const auto other = double(b_by_page ? m : n);
  const bool worth_it =
      across == 1 || (across < narrow && 4 * double(across) * (double(k) + other) < double(k) * other);
  if (a_by_page == b_by_page || !worth_it) return;
  order = b_by_page ? Order::column_major : Order::row_major;
  const bool turns = across > 1 && std::exchange(b_by_page ? b_order : a_order, order) != order;
  (b_by_page ? packs_b : packs_a) |= turns;
  direct = direct && (across == 1 || order == batch.result.matrix.order());
}

void Tiling::lay_out(const Batch& batch) {
  const bool reduces = batch.reduce != Reduction::none;
  const bool general = !terms.fused;
  // In floating point, as the first sizes that are tried may not fit an Index.
  const auto size = [&](bool by_page, Index height, Index width) {
    return double(by_page ? pages : 1) * double(height) * double(width) * double(size_of(batch.type()));
  };
  const auto loaded = [&](TileBuffer buffer, const Stack* stack, Index height, Index width) {
    return loaded_.at(std::size_t(buffer)) ? size(stack->pages > 1, height, std::min(width, stack->cols)) : 0;
  };
  const auto given = [](const std::optional<Stack>& stack) { return stack ? &*stack : nullptr; };
  const Index along_k = batch.b ? depth : cols;
  const double tile = size(true, rows, cols);
  const double pair = 2 * sizeof(kernels::Wide);
  const double totals = reduces ? double(pages) * double(cols) * pair : 0;
  const double partial = std::max(totals, sums_first ? double(pages) * double(along_k) * pair : 0);
  const bool keeps_old = terms.check && !terms.given && !reduces && batch.beta != 0.0;
  // A page's share of the tile grows faster than its vectors do, so those of large pages are checked
  // in parts.
  const Shape checked = terms.fused ? Shape{rows, cols, depth} : Shape{sums_first ? 1 : rows, cols, along_k};
  const double whole_vectors = double(terms.fused ? 1 : pages) * double(check_bytes(checked, 1));
  const double vectors =
      std::max(std::min(whole_vectors, double(std::min(terms.memory / 4, 96 * MiB))),
               double(pages) * double(std::min(check_bytes(checked, 1), terms.fused ? 2 * KiB : 32 * KiB)));
  const std::array<double, std::size_t(TileBuffer::end)> bytes{
      batch.rows ? double(rows) * sizeof(Index) : 0,
      loaded(TileBuffer::a, &batch.a, rows, along_k),
      loaded(TileBuffer::b, given(batch.b), depth, cols),
      loaded(TileBuffer::c, given(batch.c), rows, cols),
      loaded(TileBuffer::inner, given(batch.inner), 1, along_k),
      loaded(TileBuffer::result, &batch.result, reduces ? 1 : rows, cols),
      packs_a && general ? size(a_by_page, rows, depth) : 0,
      masks_a && general ? size(false, rows, depth) : 0,
      packs_b ? size(b_by_page || terms.fused, depth, cols) : 0,
      terms.fused            ? size(true, kernels::fused_blocks, cols)
      : direct || sums_first ? 0
                             : tile,
      keeps_old ? tile : 0,
      terms.check ? vectors : 0,
      terms.check && reduces ? double(pages) * double(ExpectedTotals::bytes(1, cols)) : 0,
      partial,
      totals,
      std::min(partial * double(rows) / 64, 2.0 * MiB),
      terms.fused ? double(kernels::fused_bytes(pages, cols, depth)) : 0,
      terms.fused ? size(true, 1, cols) +
                        size(false, 1, rows + depth + kernels::fused_blocks * kernels::fused_threads)
                  : 0};
  for (std::size_t i = 0; i < bytes.size(); ++i)
    offsets_.at(i + 1) = offsets_.at(i) + round_up(Index(std::min(bytes.at(i), 0x1p58)), 256);
}

}  // namespace gridgemm::detail
