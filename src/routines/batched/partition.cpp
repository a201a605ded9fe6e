#include "routines/batched/partition.hpp"

namespace gridgemm::detail {
namespace {

Runs even_part(Index count, int part, int parts) {
  const auto start = [&](Index number) { return count / parts * number + std::min(count % parts, number); };
  return Runs::range(start(part), start(part + 1) - start(part));
}

bool has_owners(const Stack& stack) { return !stack.matrix.store() || !stack.matrix.store()->whole(); }

WorkerPart part_of_batch(const Batch& batch, int worker, const Runs& pages, const Runs& kept,
                         bool gets_result) {
  WorkerPart part{worker, pages, kept, kept};
  const Shape shape = batch.shape();
  if (pages.count == 0 || shape.n == 0) return part;
  const auto source = [&](const Stack& stack) {
    return Source{stack, stack.pages == 1 ? Runs::range(0, 1) : pages};
  };
  if (batch.reduce == Reduction::none ? kept.count > 0 : gets_result) part.result = source(batch.result);
  if (kept.count == 0) return part;
  if (batch.rows) {
    const auto list = batch.rows->subspan(kept.start, kept.count);
    part.rows = Runs::range(list.front(), list.back() + 1 - list.front());
  }
  if (batch.beta != 0.0) part.c = source(*batch.c);
  if (batch.alpha == 0.0 || shape.k == 0) return part;
  part.a = source(batch.a);
  if (batch.b) part.b = source(*batch.b);
  if (batch.inner) part.inner = source(*batch.inner);
  return part;
}

/// Calls visit(source, rows, whether it is the result) for each source that the worker cannot reach.
void for_each_remote(WorkerPart& part, Reduction reduce,
                     const std::function<void(Source&, const Runs&, bool)>& visit) {
  const auto consider = [&](std::optional<Source>& source, const std::optional<Runs>& some) {
    if (!source) return;
    const Runs rows = some.value_or(Runs::range(0, source->stack.rows));
    if (!source->within_reach(part.worker, rows)) visit(*source, rows, &source == &part.result);
  };
  consider(part.a, part.rows);
  consider(part.b, {});
  consider(part.c, part.rows);
  consider(part.inner, {});
  consider(part.result, reduce == Reduction::none ? std::optional(part.kept) : std::nullopt);
}

/// With the pages where those of `lead` are, if they are whole.
std::optional<Partition> following(const Stack& lead, int workers, const Batch& batch) {
  const Distribution layout = lead.downward() ? lead.matrix.layout() : lead.matrix.layout().transposed();
  const Index each = lead.downward() ? lead.rows : lead.cols;
  if (each == 0 || layout.cols.most() != layout.cols.extent) return std::nullopt;
  Partition partition;
  for (int worker = 0; worker < workers; ++worker) {
    const Share own = layout.share(worker);
    const Runs lines = own.elements() == 0 ? Runs{} : own.rows.slice(0, own.rows.count);
    const Index run = lines.contiguous() ? each : lines.run;
    if (lines.start % each + lines.count % each + lines.first % each + run % each + lines.gap % each != 0)
      return std::nullopt;
    const Runs pages{lines.start / each, lines.count / each, lines.first / each, run / each,
                     lines.gap / each};
    WorkerPart& part = partition.parts.emplace_back(
        part_of_batch(batch, worker, pages, Runs::range(0, batch.shape().m), true));
    // A local copy is filled run by run.
    bool costly = false;
    if (!pages.contiguous() && pages.count > 16 * pages.run) {
      for_each_remote(part, batch.reduce,
                      [&](Source& source, const Runs&, bool) { costly |= source.pages.count > 1; });
    }
    if (costly) return std::nullopt;
  }
  if (layout.largest_share() == 0) return std::nullopt;
  return partition;
}

Partition in_bands(int workers, const Batch& batch) {
  const Distribution& layout = batch.a.matrix.layout();
  const bool banded = batch.a.pages == 1 && has_owners(batch.a) && layout.largest_share() > 0 &&
                      layout.cols.most() == layout.cols.extent && layout.rows.tiles() <= layout.rows.procs;
  const auto position = [&](Index row) {
    return batch.rows ? std::ranges::lower_bound(*batch.rows, row) - batch.rows->begin() : row;
  };
  Partition partition{.by_rows = true};
  for (int worker = 0; worker < workers; ++worker) {
    Runs kept = even_part(batch.shape().m, worker, workers);
    if (banded) {
      const Share own = layout.share(worker);
      const Index first = position(own.rows.start);
      kept = own.elements() == 0 ? Runs{}
                                 : Runs::range(first, position(own.rows.start + own.rows.count) - first);
    }
    partition.parts.push_back(part_of_batch(batch, worker, Runs::range(0, batch.pages()), kept, worker == 0));
  }
  return partition;
}

}  // namespace

Partition Partition::all_for(int worker, const Batch& batch) {
  Partition partition;
  partition.parts.push_back(
      part_of_batch(batch, worker, Runs::range(0, batch.pages()), Runs::range(0, batch.shape().m), true));
  return partition;
}

Partition Partition::among(int workers, const Batch& batch) {
  if (workers == 1) return all_for(0, batch);
  const Shape shape = batch.shape();
  if (batch.a.pages == 1 && double(shape.m) > double(batch.pages()) * double(batch.b ? shape.n : 1))
    return in_bands(workers, batch);
  for (const Stack* lead : {&batch.a, batch.b ? &*batch.b : &batch.a, &batch.result}) {
    if (lead->pages == 1 || !has_owners(*lead)) continue;
    if (auto partition = following(*lead, workers, batch)) return *std::move(partition);
    break;
  }
  if (batch.pages() < workers) return in_bands(workers, batch);
  Partition partition;
  for (int worker = 0; worker < workers; ++worker)
    partition.parts.push_back(part_of_batch(batch, worker, even_part(batch.pages(), worker, workers),
                                            Runs::range(0, shape.m), true));
  return partition;
}

LocalCopies::LocalCopies(Partition& partition, Reduction reduce, bool given, const Allocate& allocate,
                         Copy copy)
    : copy_(std::move(copy)) {
  const auto rectangle = [](const Matrix& matrix, const Share& share) {
    return matrix.sub(share.rows.start, share.cols.start, share.rows.count, share.cols.count);
  };
  for (WorkerPart& part : partition.parts) {
    Index bytes = 0;
    for_each_remote(part, reduce, [&](Source& source, const Runs& rows, bool is_result) {
      const Stack& stack = source.stack;
      const Index pages = source.pages.count;
      const Distribution layout = undivided(rows.count * (stack.downward() ? pages : 1),
                                            stack.cols * (stack.downward() ? 1 : pages), part.worker);
      const Matrix matrix = allocate({layout, Residence::device, stack.matrix.order()}, stack.matrix.type());
      bytes += layout.largest_share() * size_of(matrix.type());
      source.for_each_rectangle({Runs::range(0, pages), rows, Runs::range(0, stack.cols)},
                                [&](const Share& there, const Share& here) {
                                  if (is_result && !given)
                                    results_.emplace_back(rectangle(matrix, here),
                                                          rectangle(stack.matrix, there));
                                  if (!is_result || given)
                                    copy_(rectangle(stack.matrix, there), rectangle(matrix, here));
                                });
      source = {Stack::of(matrix, pages), Runs::range(0, pages), rows.start};
    });
    bytes_ = std::max(bytes_, bytes);
  }
}

void LocalCopies::copy_back() const {
  for (const auto& [from, to] : results_) copy_(from, to);
}

}  // namespace gridgemm::detail
