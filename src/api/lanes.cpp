#include "api/lanes.hpp"

#include "api/gram.hpp"
#include "core/error.hpp"
#include "engine/mirror.hpp"
#include "plan/limits.hpp"
#include "verify/vectors.hpp"

namespace gridgemm::detail {

bool Lanes::suit(const Product& product, const Choices& choices, bool gram) const {
  // About a millisecond on a GPU. A larger product gains from packed panels, residues or more workers.
  // A lane computes all of a Gram matrix, which only pays for about that long on a CPU too.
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

Completion Lanes::start(const Product& product, bool gram, bool check, std::optional<void*> stream) {
  const View a = product.a.first_share();
  const View b = product.b.first_share();
  const View c = product.c.first_share();
  const Shape shape{c.rows.count, c.cols.count, a.cols.count};
  const Index workspace = round_up(std::min(check_bytes(shape, 1), largest_chunk), 256);
  const bool keeps_c = check && product.beta != 0.0;
  Lane& lane = idle_lane();
  if (check && !make_room(lane, workspace + (keeps_c ? c.bytes() : 0))) return {};

  Device& device = *lane.device;
  if (stream) device.follow(*stream);
  const View old_c =
      keeps_c ? View::dense(lane.scratch.data() + workspace, c.type, shape.m, shape.n, c.order) : c;
  if (keeps_c) device.copy(Queue::compute, c, old_c);
  const auto order = [&](Queue first, Queue then) {
    lane.done->record(first);
    lane.done->hold(then);
  };
  // A short product is over before a second queue would gain anything.
  const bool beside = check && !device.is_host() && flops(shape, c.type) > 0x1p31;
  if (beside && keeps_c) order(Queue::compute, Queue::store);
  const Sweeps sweeps(c.type, device.is_host(), shape.m * shape.n, shape.k);
  device.gemm(product.alpha, a, b, product.beta, c, Precision::full, sweeps);
  if (gram) mirror(device, Queue::compute, c, gram_op(product.a.operand(), product.b.operand()));
  if (check) {
    const Claim claim = Claim::of_product(shape, c.type, product.alpha, product.beta);
    const DeviceSite::Means means{device,
                                  *lane.done,
                                  {lane.scratch.data(), std::size_t(workspace)},
                                  {lane.pinned.data(), std::size_t(lane.pinned.bytes())}};
    const auto operands = [views = std::array{a, b, b, old_c, c}](Role role, const Runs& /*depth*/) {
      return kernels::Pages::of(views.at(std::size_t(role)), 1, 0);
    };
    DeviceSite& site = lane.site.emplace(context_.team(), means, claim, operands);
    Freivalds& test = lane.test.emplace(site, claim);
    const Slack slack{.depth = sweeps.depth(shape.k)};
    if (beside) {
      site.queue = Queue::store;
      test.expect(slack, flops(shape, c.type) / context_.machine().flops.at(std::size_t(c.type)));
      order(Queue::store, Queue::compute);
      site.queue = Queue::compute;
    }
    test.start(slack);
  } else {
    lane.done->record(Queue::compute);
  }
  lane.busy = true;

  // The check may read the operands again, and a Product keeps them.
  return [this, &lane, product, shape, gram, check] {
    lane.busy = false;
    if (!check) context_.team().await(*lane.done);
    Outcome outcome{.shape = shape,
                    .type = product.c.type(),
                    .algorithm = std::string(name(Algorithm::stationary_c)),
                    .tile = shape,
                    .block_rows = shape.m,
                    .block_cols = shape.n,
                    .panel = shape.k,
                    .residence = {"device", "device", "device"},
                    .gram = gram};
    if (check) require_ok(outcome.verdict.emplace(lane.test->finish().verdict));
    return outcome;
  };
}

Lanes::Lane& Lanes::idle_lane() {
  Lane& lane = lanes_.at(std::ranges::find(lanes_, false, &Lane::busy) - lanes_.begin());
  if (!lane.device) lane.device = context_.team().workers().front().device().twin();
  if (!lane.done) lane.done = lane.device->make_event();
  return lane;
}

bool Lanes::make_room(Lane& lane, Index bytes) {
  Worker& worker = context_.team().workers().front();
  try {
    if (lane.pinned.bytes() == 0) lane.pinned = worker.allocate(Residence::host, 16 * KiB);
    if (lane.scratch.bytes() >= bytes) return true;
    lane.scratch = {};
    context_.update_caps_for(bytes);
    lane.scratch = worker.allocate(Residence::device, bytes);
    return true;
  } catch (const Error& error) {
    if (error.status() != Status::bad_input) throw;
    return false;
  }
}

void Lanes::release() {
  for (Lane& lane : lanes_) {
    lane.test.reset();
    lane.site.reset();
    lane.scratch = {};
    lane.pinned = {};
    lane.done.reset();
    lane.device.reset();
  }
}

}  // namespace gridgemm::detail
