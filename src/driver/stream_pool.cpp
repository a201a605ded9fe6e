#include "driver/stream_pool.hpp"

#include "check/vectors.hpp"
#include "core/error.hpp"
#include "driver/gram.hpp"
#include "driver/job.hpp"
#include "routines/gemm/limits.hpp"
#include "routines/syrk/symmetrize.hpp"

namespace gridgemm::detail {

bool StreamPool::suits(const Product& product, const Choices& choices, bool gram) const {
  // About a millisecond on a GPU. A larger product gains from packed panels, residues or more workers.
  // The pool computes all of a Gram matrix, which only pays for about that long on a CPU too.
  const double most_flops = gram && context_.team().workers().front().device().is_host() ? 0x1p24 : 0x1p36;
  const Matrix& c = product.c;
  const auto ready = [&](const Matrix* matrix) {
    return matrix->residence() == Residence::device && matrix->first_share().rows.count == matrix->rows() &&
           matrix->first_share().cols.count == matrix->cols() &&
           (!matrix->operand().conjugate || matrix->order() != c.order());
  };
  return context_.comm().size() == 1 && (choices.math == Math::native || choices.math == Math::fast) &&
         !needs_residues(choices, c.type(), product.a.cols()) &&
         flops({c.rows(), c.cols(), product.a.cols() + 8}, c.type()) < most_flops &&
         std::ranges::all_of(std::array{&product.a, &product.b, &c}, ready);
}

Completion StreamPool::start(const Product& product, bool gram, bool check, std::optional<void*> stream) {
  const View a = product.a.first_share();
  const View b = product.b.first_share();
  const View c = product.c.first_share();
  const Shape shape{c.rows.count, c.cols.count, a.cols.count};
  const Index workspace = round_up(std::min(check_bytes(shape, 1), largest_chunk), 256);
  const bool keeps_c = check && product.beta != 0.0;
  Entry& entry = idle_entry();
  if (check && !make_room(entry, workspace + (keeps_c ? c.bytes() : 0))) return {};

  Device& device = *entry.device;
  if (stream) device.follow(*stream);
  const View old_c =
      keeps_c ? View::dense(entry.scratch.data() + workspace, c.type, shape.m, shape.n, c.order) : c;
  if (keeps_c) device.copy(Queue::compute, c, old_c);
  const PartialSums partial_sums(c.type, device.is_host(), shape.m * shape.n, shape.k);
  device.gemm(product.alpha, a, b, product.beta, c, Precision::full, partial_sums);
  if (gram) symmetrize(device, Queue::compute, c, gram_op(product.a.operand(), product.b.operand()));
  if (check) {
    const Claim claim = Claim::of_product(shape, c.type, product.alpha, product.beta);
    const DeviceSite::Means means{device,
                                  *entry.done,
                                  {entry.scratch.data(), std::size_t(workspace)},
                                  {entry.pinned.data(), std::size_t(entry.pinned.bytes())}};
    const auto operands = [views = std::array{a, b, b, old_c, c}](Role role, const Runs& /*depth*/) {
      return kernels::Pages::of(views.at(std::size_t(role)), 1, 0);
    };
    DeviceSite& site = entry.site.emplace(context_.team(), means, claim, operands);
    // A product this short gains nothing from a half of the check beside it.
    entry.test.emplace(site, claim).start({.depth = partial_sums.depth(shape.k)});
  } else {
    entry.done->record(Queue::compute);
  }
  entry.busy = true;

  return [this, &entry, type = c.type, shape, gram, check] {
    entry.busy = false;
    if (!check) context_.team().await(*entry.done);
    Outcome outcome{.shape = shape,
                    .type = type,
                    .algorithm = std::string(name(Algorithm::stationary_c)),
                    .tile = shape,
                    .block_rows = shape.m,
                    .block_cols = shape.n,
                    .panel = shape.k,
                    .residence = {"device", "device", "device"},
                    .gram = gram};
    if (check) require_ok(outcome.verdict.emplace(entry.test->finish().verdict));
    return outcome;
  };
}

StreamPool::Entry& StreamPool::idle_entry() {
  Entry& entry = entries_.at(std::ranges::find(entries_, false, &Entry::busy) - entries_.begin());
  if (!entry.device) entry.device = context_.team().workers().front().device().twin();
  if (!entry.done) entry.done = entry.device->make_event();
  return entry;
}

bool StreamPool::make_room(Entry& entry, Index bytes) {
  Worker& worker = context_.team().workers().front();
  try {
    if (entry.pinned.bytes() == 0) entry.pinned = worker.allocate(Residence::host, 16 * KiB);
    if (entry.scratch.bytes() >= bytes) return true;
    entry.scratch = {};
    context_.update_caps_for(bytes);
    entry.scratch = worker.allocate(Residence::device, bytes);
    return true;
  } catch (const Error& error) {
    if (error.cause() != Cause::out_of_memory) throw;
    return false;
  }
}

void StreamPool::release() {
  for (Entry& entry : entries_) {
    entry.test.reset();
    entry.site.reset();
    entry.scratch = {};
    entry.pinned = {};
    entry.done.reset();
    entry.device.reset();
  }
}

}  // namespace gridgemm::detail
