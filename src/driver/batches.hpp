#pragma once

#include "driver/context.hpp"
#include "routines/batched/batch.hpp"

namespace gridgemm::detail {

struct BatchOptions {
  Choices choices;  ///< the work is native whatever they say, and the outcome explains that
  bool check = true;
  bool given = false;  ///< the results exist, and are only checked
  std::function<void(const Outcome&)> planned;
  Progress progress;
};

/// Runs batches on the workers, each of which takes whole pages, or some rows of all pages, and needs no
/// other worker's results. Of several batches, a small one whose matrices are all in whole stores goes to one
/// worker, and the other ranks do not touch those stores. Stores are read and written independently, and not
/// flushed.
///
/// A check that fails is in the verdict. Of the outcome's seconds, none is set. Collective.
Outcome run_batches(Context& context, std::span<const Batch> batches, const BatchOptions& options);

/// A valid batch of a caller's matrices, by its route. A check that fails is thrown. Bad input leaves the
/// result as it was. Collective.
Outcome multiply_batch(Context& context, Batch batch, const Choices& choices, bool check);

/// The error as it is reported once a result may have changed: bad input, which promises that none has,
/// becomes a failure.
Error after_writing(const Error& error);

/// Whether there is no C but the result itself, as far as this rank can tell.
bool adds_in_place(const Batch& batch);

}  // namespace gridgemm::detail
