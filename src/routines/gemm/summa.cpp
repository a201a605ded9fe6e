#include "routines/gemm/summa.hpp"

#include "routines/gemm/round.hpp"

// SUMMA (van de Geijn and Watts, 1997), with a lookahead and with layers along k:
//
//     for each block of the worker's part of C:
//       for each step along k:
//         broadcast the step's panel of A along grid rows, and that of B along grid columns
//         sum += panel of A * panel of B
//       reduce the sum over the layers, and store it
//
// A step takes some k from every owner, so its broadcasts are an all-gather, and a reduction has a part for
// every layer, so it is a reduce-scatter. Each link is then busy in both directions.

namespace gridgemm::detail {

std::vector<GemmTask> summa_round(const Steps& steps, Index step) {
  Round round(steps);
  const Runs depth = prologue(round, steps, step);

  // A product is issued before the transfers that it hides, because those may block the host.
  const bool sliced = steps.finishes_own_block(step);
  round.multiply(step, depth, sliced ? steps.slice(0) : steps.whole_block());
  if (steps.fetches_next(step)) round.broadcast_panels(step + 1, steps.whole_depth());

  // A block is reduced and stored during the next one's steps; or else during its own last, slice by slice.
  const Index block = steps.block_number(step);
  for (const Index slice : steps.slices_of_previous_block(step)) round.reduce_and_store(block - 1, slice);
  for (Index slice = 0; sliced && slice < steps.geometry.slices; ++slice) {
    if (slice + 1 < steps.geometry.slices) round.multiply_again(step, depth, steps.slice(slice + 1));
    round.reduce_and_store(block, slice);
  }
  return std::move(round.tasks);
}

}  // namespace gridgemm::detail
