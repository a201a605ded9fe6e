#include "driver/stream_pool.hpp"

#include "check/vectors.hpp"
#include "core/error.hpp"
#include "driver/gram.hpp"
#include "routines/gemm/limits.hpp"
#include "routines/syrk/symmetrize.hpp"

namespace gridgemm::detail {

bool StreamPool::suits(const Product& product, const Choices& choices, bool gram) const {
  // About a millisecond on a GPU. A larger product gains from packed panels, residues or more workers.
  // A slot computes all of a Gram matrix, which only pays for about that long on a CPU too.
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
  Slot& slot = idle_slot();
  if (check && !make_room(slot, workspace + (keeps_c ? c.bytes() : 0))) return {};

  Device& device = *slot.device;
  if (stream) device.follow(*stream);
  const View old_c =
      keeps_c ? View::dense(slot.scratch.data() + workspace, c.type, shape.m, shape.n, c.order) : c;
  if (keeps_c) device.copy(Queue::compute, c, old_c);
  const Sweeps sweeps(c.type, device.is_host(), shape.m * shape.n, shape.k);
  device.gemm(product.alpha, a, b, product.beta, c, Precision::full, sweeps);
  if (gram) symmetrize(device, Queue::compute, c, gram_op(product.a.operand(), product.b.operand()));
  if (check) {
    const Claim claim = Claim::of_product(shape, c.type, product.alpha, product.beta);
    const DeviceSite::Means means{device,
                                  *slot.done,
                                  {slot.scratch.data(), std::size_t(workspace)},
                                  {slot.pinned.data(), std::size_t(slot.pinned.bytes())}};
    const auto operands = [views = std::array{a, b, b, old_c, c}](Role role, const Runs& /*depth*/) {
      return kernels::Pages::of(views.at(std::size_t(role)), 1, 0);
    };
    DeviceSite& site = slot.site.emplace(context_.team(), means, claim, operands);
    // A product this short gains nothing from a half of the check beside it.
    slot.test.emplace(site, claim).start({.depth = sweeps.depth(shape.k)});
  } else {
    slot.done->record(Queue::compute);
  }
  slot.busy = true;

  // The check may read the operands again, and a Product keeps them.
  return [this, &slot, product, shape, gram, check] {
    slot.busy = false;
    if (!check) context_.team().await(*slot.done);
    Outcome outcome{.shape = shape,
                    .type = product.c.type(),
                    .algorithm = std::string(name(Algorithm::stationary_c)),
                    .tile = shape,
                    .block_rows = shape.m,
                    .block_cols = shape.n,
                    .panel = shape.k,
                    .residence = {"device", "device", "device"},
                    .gram = gram};
    if (check) require_ok(outcome.verdict.emplace(slot.test->finish().verdict));
    return outcome;
  };
}

StreamPool::Slot& StreamPool::idle_slot() {
  Slot& slot = slots_.at(std::ranges::find(slots_, false, &Slot::busy) - slots_.begin());
  if (!slot.device) slot.device = context_.team().workers().front().device().twin();
  if (!slot.done) slot.done = slot.device->make_event();
  return slot;
}

bool StreamPool::make_room(Slot& slot, Index bytes) {
  Worker& worker = context_.team().workers().front();
  try {
    if (slot.pinned.bytes() == 0) slot.pinned = worker.allocate(Residence::host, 16 * KiB);
    if (slot.scratch.bytes() >= bytes) return true;
    slot.scratch = {};
    context_.update_caps_for(bytes);
    slot.scratch = worker.allocate(Residence::device, bytes);
    return true;
  } catch (const Error& error) {
    if (error.status() != Status::bad_input) throw;
    return false;
  }
}

void StreamPool::release() {
  for (Slot& slot : slots_) {
    slot.test.reset();
    slot.site.reset();
    slot.scratch = {};
    slot.pinned = {};
    slot.done.reset();
    slot.device.reset();
  }
}

}  // namespace gridgemm::detail
