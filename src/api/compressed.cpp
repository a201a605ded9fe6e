#include "api/compressed.hpp"

#include "api/orientation.hpp"
#include "core/clock.hpp"
#include "engine/storage.hpp"
#include "io/decoding.hpp"

namespace gridgemm::detail {
namespace {

/// Null unless reading the matrix decodes chunks.
InputMatrix* compressed(const Matrix& matrix) {
  InputMatrix* const input = input_behind(matrix);
  return input != nullptr && io::decodes(*input) ? input : nullptr;
}

/// Whether it is all of an input, or of its transpose, and is read straight from that.
bool is_whole(const Matrix& stored) {
  const Store::Header header = stored.store()->header();
  return stored.store().get() == input_behind(stored) &&
         stored.rows() * stored.cols() == header.rows * header.cols;
}

/// Copies what the workers own of some rows and a range of columns.
void keep_shares(Team& team, const Runs& rows, const Runs& cols, const View& values, const Matrix& to) {
  team.run([&] {
    for (Worker& worker : team.workers()) {
      const Share own = to.layout().share(worker.number());
      const Runs across = own.cols.within(cols.start, cols.start + cols.count);
      for (Index i = 0; i < rows.count && across.count > 0; i += rows.run_from(i)) {
        const Runs down = own.rows.within(rows[i], rows[i] + rows.run_from(i));
        if (down.count == 0) continue;
        worker.device().copy(Queue::load,
                             values.select(down.shifted(i - rows[i]), across.shifted(-cols.start)),
                             to.view(worker, down, across));
      }
    }
  });
}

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

void read_input(Team& team, const Matrix& from, const Matrix& to, const Progress& progress) {
  InputMatrix* const input = compressed(from);
  if (input == nullptr || !is_whole(from)) return read_matrix(team, from, to, progress);
  const Matrix target = from.order() == Order::row_major ? to : to.transposed();
  const auto allocate = [&](Index bytes) { return team.workers().front().device().allocate_pinned(bytes); };
  const auto visit = [&](const Runs& rows, const Runs& cols, std::byte* dense) {
    View values = View::dense(dense, from.type(), rows.count, cols.count, Order::row_major);
    values.conjugate = from.operand().conjugate;
    keep_shares(team, rows, cols, values, target);
  };
  io::decode_for_all(team.comm(), *input, {allocate, visit}, progress);
}

std::vector<Matrix> to_spool(const FileProduct& job, const Product& stored, const Plan& plan, bool gram) {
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

std::vector<Matrix> to_spool(std::span<const FileBatch> batches, std::span<const FileBatch* const> on_workers,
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
  return {io::spool(comm, inputs, job.result, spare_bytes, progress), comm.max(watch.seconds())};
}

}  // namespace gridgemm::detail
