#include "cli/plan_inputs.hpp"

#include "driver/gram.hpp"
#include "files/file_multiplier.hpp"
#include "files/inputs.hpp"

namespace gridgemm::detail {
namespace {

/// With files that are stored row by row, as h5py writes them.
Problem problem_of_shape(const Settings& settings) {
  const FileProduct& product = settings.product;
  const Type type = product.type.value_or(Type::f64);
  const auto stored = [&](Op op) {
    return Operand{.order = op == Op::n ? Order::row_major : Order::column_major,
                   .conjugate = op == Op::c && is_complex(type)};
  };
  return {.shape = settings.shapes.back(),
          .type = type,
          .a = stored(product.op_a),
          .b = stored(product.op_b),
          .c = stored(Op::n),
          .from_files = true,
          .in_slabs = product.checkpoint.has_value(),
          .gram = settings.plan.gram &&
                  may_mirror(product.beta, product.choices, product.checkpoint.has_value())};
}

PlanInputs read_headers(const Settings& settings) {
  Options options;
  options.backend = BackendKind::cpu;
  options.host_memory = settings.options.host_memory;
  Context context(MPI_COMM_SELF, options);

  FileProduct job = settings.product;
  if (job.result.empty()) job.result = "OUT";
  job.choices.grid.reset();  // these would be held against this context's one worker
  job.choices.algorithm.reset();
  const FileInputs inputs(context, job, false);
  const Batch* batch = inputs.grouped() ? nullptr : &inputs.batches().front().batch;
  const std::optional<Product> product = batch != nullptr ? batch->folded() : std::nullopt;
  if (!product) {
    throw bad_input(
        "plan predicts one ordinary product, or a stack that folds into one, and not other batches, groups "
        "or a --c that is one column; give --shape to plan one of their products");
  }
  return {problem_of(*product, job, batch->gram.has_value()), inputs.described(), inputs.host_bytes(),
          decodes(*product)};
}

}  // namespace

PlanInputs plan_inputs(const Settings& settings) {
  if (!settings.shapes.empty()) return {problem_of_shape(settings)};
  int provided = MPI_THREAD_SINGLE;
  check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided), "MPI_Init_thread");
  const Handle<int> mpi(0, [](int /*unused*/) { MPI_Finalize(); });
  return read_headers(settings);
}

}  // namespace gridgemm::detail
