#include "routines/gemm/local_product.hpp"

#include "routines/ozaki/plane_product.hpp"
#include "runtime/staging.hpp"

namespace gridgemm::detail {

std::unique_ptr<LocalProduct> LocalProduct::make(Team& team, Worker& worker, const Plan& plan,
                                                 const Product& product) {
  if (plan.arithmetic.in_planes()) return make_plane_product(team, worker, plan, product);
  return std::make_unique<LocalProduct>(team, worker, plan, product);
}

PartialSums partial_sums_of(const Plan& plan, bool on_host) {
  const Geometry geometry(plan);
  return {plan.type, on_host, geometry.rows * geometry.cols, plan.shape.k};
}

Index summation_depth(const Plan& plan, bool on_host, Index products) {
  if (plan.arithmetic.in_planes()) return residue_depth(plan.type, plan.shape.k);
  constexpr Index extra_steps = 8;  // for the parts of the first ones
  const Geometry geometry(plan);
  if (plan.triangle) products *= geometry.classes_per_step;  // see nonzero_parts
  return partial_sums_of(plan, on_host)
             .depth(geometry.width,
                    products * (geometry.steps + (plan.start == Start::whole ? 0 : extra_steps))) +
         plan.grid.along_k.size;
}

void LocalProduct::pack(Queue queue, const Move& move) {
  const auto& [from, to] = move;
  if (from.buffer == BufferId::scratch) return worker_.device().copy(queue, view(from), view(to));
  load(team_, worker_, queue, matrix(from.buffer), {from.rows, from.cols}, view(to));
}

void LocalProduct::convert(const Convert& task) {
  worker_.device().round_to_bf16(view(task.a.from), planes(task.a.to));
  worker_.device().round_to_bf16(view(task.b.from).transposed(), planes(task.b.to));
}

void LocalProduct::multiply(const Multiply& task) {
  const Method method = plan_.arithmetic.method;
  const Precision precision = method == Method::tf32   ? Precision::tf32
                              : method == Method::bf16 ? Precision::bf16
                                                       : Precision::full;
  const Scalar first_beta = task.c.buffer == BufferId::c ? product_.beta : 0;
  worker_.device().gemm(product_.alpha, view(task.a), view(task.b), task.first ? first_beta : 1, view(task.c),
                        precision, partial_sums_);
}

void LocalProduct::gather(const Move& move) {
  worker_.device().copy(Queue::store, view(move.from), view(move.to));
}

void LocalProduct::finish(const Move& move) {
  store(team_, worker_, view(move.from), product_.beta, product_.old_c, product_.c,
        {move.to.rows, move.to.cols});
}

const Matrix& LocalProduct::matrix(BufferId buffer) const {
  return buffer == BufferId::a ? product_.a : buffer == BufferId::b ? product_.b : product_.c;
}

View LocalProduct::view(const Block& block) const {
  if (block.buffer != BufferId::scratch) return matrix(block.buffer).view(worker_, block.rows, block.cols);
  return {worker_.scratch() + block.offset, plan_.type, block.order, block.ld, block.rows, block.cols};
}

kernels::Planes LocalProduct::planes(const Block& block) const {
  const bool by_rows = block.order == Order::row_major;
  const Runs& lines = by_rows ? block.rows : block.cols;
  const Runs& along = by_rows ? block.cols : block.rows;
  const Index ld = block.ld * block.step;
  return {worker_.scratch() + block.offset + lines.start * ld + along.start * block.step, lines.count,
          along.count * block.step, ld, block.plane};
}

}  // namespace gridgemm::detail
