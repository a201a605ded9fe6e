#pragma once

#include "files/inputs.hpp"
#include "routines/gemm/plan.hpp"

// The parts of jobs.cpp that chains use too. All are collective.

namespace gridgemm::detail {

/// Jobs that update one dataset take turns, and each reads what the last has written.
std::unique_ptr<FileInputs> open_inputs(Context& context, const FileProduct& job, const Observer& observer,
                                        std::span<const ChainFactor> between = {});

/// Gives each batch its result's store.
std::shared_ptr<PendingOutput> create_output(const Communicator& comm, const FileProduct& job,
                                             FileInputs& inputs);

/// Puts the result in place, unless its check has failed.
Outcome publish(const Context& context, const FileProduct& job, const FileInputs& inputs, Outcome outcome,
                PendingOutput& output, const Observer& observer, PendingOutput::Attributes attributes = {});

/// Checks an ordinary product with no plan, and reads no matrix of a whole store into memory. Something else
/// has `taken` of each worker's memory.
Outcome check_stored(Context& context, Product product, const Choices& choices, const Observer& observer,
                     const Footprint& taken = {});

}  // namespace gridgemm::detail
