#include "api/lanes.hpp"

#include "api/gram.hpp"
#include "core/error.hpp"
#include "engine/mirror.hpp"
#include "plan/limits.hpp"
#include "verify/check.hpp"
#include "verify/screen.hpp"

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
  const Index workspace = kernels::screen_bytes(shape.n, shape.k);
  const bool keeps_c = check && product.beta != 0.0;
  Lane& lane = idle_lane();
  if (check && !make_room(lane, workspace + (keeps_c ? c.bytes() : 0))) return {};

  Device& device = *lane.device;
  if (stream) device.follow(*stream);
  const View old_c =
      keeps_c ? View::dense(lane.scratch.data() + workspace, c.type, shape.m, shape.n, c.order) : c;
  if (keeps_c) device.copy(Queue::compute, c, old_c);
  device.gemm(product.alpha, a, b, product.beta, c);
  if (gram) mirror(device, Queue::compute, c, gram_op(product.a.operand(), product.b.operand()));
  if (check) {
    start_screen(device, product.alpha, a, b, product.beta, old_c, c, lane.scratch.data(),
                 reinterpret_cast<double*>(lane.residual.data()));
  }
  lane.done->record(Queue::compute);
  lane.busy = true;

  return [this, &lane, product, old_c, shape, gram, check] {
    lane.busy = false;
    context_.team().await(*lane.done);
    Outcome outcome{.shape = shape,
                    .type = old_c.type,
                    .algorithm = std::string(name(Algorithm::stationary_c)),
                    .tile = shape,
                    .block_rows = shape.m,
                    .block_cols = shape.n,
                    .panel = shape.k,
                    .residence = {"device", "device", "device"},
                    .gram = gram};
    if (check) require_ok(outcome.verdict.emplace(judge(lane, product, old_c)));
    return outcome;
  };
}

Verdict Lanes::judge(const Lane& lane, Product product, const View& old_c) {
  const double residual = *reinterpret_cast<const double*>(lane.residual.data());
  if (const auto verdict = screened(residual, old_c.type, product.a.cols())) return *verdict;
  std::vector<View> shares = product.c.shares();
  shares.front() = old_c;
  product.old_c = Matrix::wrap(product.c.operand(), old_c.type, 0, shares);
  return check_product(context_.team(), product);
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
    products_.reserve_staging();  // for the full check, which comes after C has changed
    if (lane.residual.bytes() == 0) lane.residual = worker.allocate(Residence::host, sizeof(double));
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
  for (Lane& lane : lanes_) lane = {};
}

}  // namespace gridgemm::detail
