#pragma once

#include "driver/copy.hpp"
#include "files/file_batch.hpp"
#include "routines/gemm/plan.hpp"

// Decides how the compressed inputs of a job are decoded, each chunk once; see io/compression/decoding.hpp.
// What is read whole and only once goes straight into memory. Anything else is cached first. Calls are
// collective unless they say otherwise.

namespace gridgemm::detail {

/// Compressed inputs are read from a temporary file while this lives. It must end before the result is put in
/// place, which may need the disk space.
struct Decoded {
  std::shared_ptr<void> cache;
  double seconds = 0;
};

/// Those of a product's operands that need a DecompressionCache under this plan. Not collective.
std::vector<Matrix> to_cache(const FileProduct& job, const Product& stored, const Plan& plan, bool gram);

/// Those of a job's operands that serve several batches, or that the batches which go whole to the workers
/// would decode more than once. Not collective.
std::vector<Matrix> to_cache(std::span<const FileBatch> batches, std::span<const FileBatch* const> on_workers,
                             int workers);

/// The batches' compressed operands, and the size of their results. Not collective.
std::vector<Matrix> operands_of(std::span<const FileBatch> batches);
Index result_bytes(std::span<const FileBatch> batches);

/// Caches those that are compressed beside the job's result, if there is room for that and `spare_bytes`.
Decoded decode(const Communicator& comm, const FileProduct& job, std::span<const Matrix> operands,
               Index spare_bytes, const Progress& progress);

}  // namespace gridgemm::detail
