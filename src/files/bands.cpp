#include "files/bands.hpp"

#include "check/product_check.hpp"
#include "driver/orientation.hpp"
#include "driver/phases.hpp"
#include "files/jobs.hpp"
#include "routines/gemm/limits.hpp"
#include "runtime/generate.hpp"

namespace gridgemm::detail {
namespace {

/// A layout for one pass over a file: each worker takes a band of whole lines, unless the user chose
/// otherwise.
Distribution bands(Context& context, Index rows, Index cols, Order order, const Choices& choices) {
  const int workers = context.team().size();
  const bool by_rows = order == Order::row_major;
  const GridShape grid = choices.grid.value_or(by_rows ? GridShape{workers, 1} : GridShape{1, workers});
  const auto axis = [&](Index extent, int procs) {
    return Axis::cyclic(extent, choices.tile.value_or(ceil_div(extent, procs)), procs);
  };
  return Distribution::row_by_row(axis(rows, grid.rows), axis(cols, grid.cols * grid.layers));
}

/// Staging for a job that holds no matrix in memory.
void reserve_staging(Context& context, const Shape& shape, Type type) {
  const Machine& machine = context.machine();
  context.team().release();
  context.team().reserve(
      staging_chunk({machine.memory, machine.host_memory}, shape, type, context.team().size()));
}

}  // namespace

Outcome check_stored(Context& context, Product product, const Choices& choices, const Observer& observer) {
  // Where k is much the longest extent, each worker takes the same k of A and B, and so needs no other's.
  const bool by_k = product.a.cols() / 64 > std::max(product.c.rows(), product.c.cols());
  for (Matrix* matrix : {&product.a, &product.b, &product.old_c, &product.c}) {
    if (!matrix->store()) continue;
    const Order lines = by_k && matrix == &product.a   ? Order::column_major
                        : by_k && matrix == &product.b ? Order::row_major
                                                       : matrix->order();
    *matrix = matrix->laid_out(bands(context, matrix->rows(), matrix->cols(), lines, choices));
  }
  Outcome outcome{.shape = {product.c.rows(), product.c.cols(), product.a.cols()}, .type = product.c.type()};
  reserve_staging(context, outcome.shape, outcome.type);
  // With room for longer vectors, the check reads each operand fewer times.
  context.team().reserve(context.team().chunk(),
                         std::min(context.machine().memory / 2, 8 * context.team().chunk()));
  const Slack slack = slack_of(choices, outcome.type, outcome.shape.k);
  outcome.seconds.verify = time_phase(context.comm(), observer, Phase::verify, [&] {
    outcome.verdict = check_product(context.team(), product, slack, progress_of(observer, Phase::verify));
  });
  return outcome;
}

void generate_file(Context& context, const RandomFile& file, const Observer& observer) {
  const Convention convention = Convention::of_output(context.comm(), file.name, file.column_major);
  const Orientation orientation = Orientation::of_output(file.extents, convention);
  const Shape shape{orientation.folding().rows, orientation.folding().cols, 0};
  context.comm().agree([&] {
    validate(shape, file.type);
    validate(file.choices, context.team().size());
  });
  reserve_staging(context, shape, file.type);
  const auto output = OutputMatrix::create(context.comm(), file.name, orientation.folding(), file.type,
                                           {file.overwrite, file.compress, convention});
  const Matrix matrix = orientation.stack(output, file.type).matrix;
  fill_random(context.team(),
              matrix.laid_out(bands(context, matrix.rows(), matrix.cols(), matrix.order(), file.choices)),
              {file.seed}, progress_of(observer, Phase::write));
  output->commit(provenance(context, {{"seed", std::to_string(file.seed)}}));
}

}  // namespace gridgemm::detail
