#include "files/compressed.hpp"

#include "core/clock.hpp"
#include "driver/orientation.hpp"
#include "io/compression/decoding.hpp"

namespace gridgemm::detail {
namespace {

std::vector<const Stack*> stacks_of(const Batch& batch) {
  std::vector<const Stack*> stacks{&batch.a, &batch.result};
  for (const auto* stack : {&batch.b, &batch.c, &batch.inner}) {
    if (*stack) stacks.push_back(&**stack);
  }
  std::erase_if(stacks, [](const Stack* stack) { return compressed(stack->matrix) == nullptr; });
  return stacks;
}

/// Whether one worker is done with each page of a stack before it takes the next.
bool goes_page_by_page(const Batch& batch, int workers) {
  return batch.a.pages >= std::max(workers, 2) && (!batch.b || batch.b->pages > 1) && !batch.gram;
}

}  // namespace

std::vector<Matrix> to_cache(const FileProduct& job, const Product& stored, const Plan& plan, bool gram) {
  std::vector<Matrix> operands;
  const auto consider = [&](const Matrix& matrix, const Operand& operand, bool read_again) {
    if (compressed(matrix) != nullptr &&
        (read_again || operand.residence == Residence::file || !is_whole(matrix))) {
      operands.push_back(matrix);
    }
  };
  const bool twice = !gram && job.a == job.b;
  consider(stored.a, plan.a, twice);
  consider(stored.b, gram ? plan.a : plan.b, twice);
  if (stored.beta != 0.0) consider(stored.old_c, plan.c, job.check);
  return operands;
}

std::vector<Matrix> to_cache(std::span<const FileBatch> batches, std::span<const FileBatch* const> on_workers,
                             int workers) {
  std::vector<Matrix> operands;
  std::map<const InputMatrix*, int> uses;
  for (const Matrix& matrix : operands_of(batches)) {
    if (++uses[input_behind(matrix)] == 2) operands.push_back(matrix);
  }
  for (const FileBatch* member : on_workers) {
    for (const Stack* stack : stacks_of(member->batch)) {
      const bool once = goes_page_by_page(member->batch, workers) && stack->pages > 1 &&
                        is_whole(stack->matrix) && io::caches_a_page(*compressed(stack->matrix));
      if (!once) operands.push_back(stack->matrix);
    }
  }
  return operands;
}

std::vector<Matrix> operands_of(std::span<const FileBatch> batches) {
  std::vector<Matrix> operands;
  for (const FileBatch& member : batches) {
    for (const Stack* stack : stacks_of(member.batch)) operands.push_back(stack->matrix);
  }
  return operands;
}

Index result_bytes(std::span<const FileBatch> batches) {
  Index bytes = 0;
  for (const FileBatch& member : batches)
    bytes += member.output.folding.rows * member.output.folding.cols * size_of(member.output.type);
  return bytes;
}

Decoded decode(const Communicator& comm, const FileProduct& job, std::span<const Matrix> operands,
               Index spare_bytes, const Progress& progress) {
  std::vector<InputMatrix*> inputs;
  for (const Matrix& matrix : operands) {
    if (InputMatrix* input = compressed(matrix)) inputs.push_back(input);
  }
  if (inputs.empty()) return {};
  const Stopwatch watch;
  return {io::cache(comm, inputs, job.result, spare_bytes, progress), comm.max(watch.seconds())};
}

}  // namespace gridgemm::detail
