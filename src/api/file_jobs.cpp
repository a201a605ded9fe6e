#include "api/file_jobs.hpp"

#include <fmt/chrono.h>

#include "api/file_multiplier.hpp"
#include "api/phases.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "engine/executor.hpp"
#include "engine/storage.hpp"
#include "io/matrix_file.hpp"
#include "plan/limits.hpp"
#include "verify/check.hpp"
#include "verify/generate.hpp"

namespace gridgemm::detail {
namespace {

/// An input, and what is applied to it.
struct Input {
  std::shared_ptr<InputMatrix> file;
  Op op = Op::n;

  [[nodiscard]] Index rows() const { return op == Op::n ? file->header().rows : file->header().cols; }
  [[nodiscard]] Index cols() const { return op == Op::n ? file->header().cols : file->header().rows; }

  [[nodiscard]] std::string describe() const {
    const Store::Header header = file->header();
    return fmt::format("{} is {}x{}{}", file->name(), header.rows, header.cols,
                       op == Op::n ? "" : fmt::format(" ({}x{} after op {})", rows(), cols(), name(op)));
  }

  /// With the op applied, and in that layout.
  [[nodiscard]] Matrix matrix(const Distribution& layout = {}) const {
    return Matrix::in_store(file, op == Op::n ? layout : layout.transposed()).with(op);
  }
};

/// A product's inputs, found to fit together, and set to deliver one type.
struct Inputs {
  Input a;
  Input b;
  Input c;       ///< no file when there is none
  Input result;  ///< likewise
  Shape shape;
  Type type = Type::f64;

  Handle<Index> caches;  ///< of chunks, in the host's ledger

  Inputs(Context& context, const FileProduct& product, bool with_result)
      : a{open_input(context, product.a), product.op_a},
        b{open_input(context, product.b), product.op_b},
        c{product.c.empty() ? nullptr : open_input(context, product.c)},
        result{with_result ? open_input(context, product.result) : nullptr},
        shape{a.rows(), b.cols(), a.cols()} {
    const Communicator& comm = context.comm();
    comm.agree([&] {
      check_shapes();
      choose_type(product);
      if (!(product.checkpoint.value_or(0) >= 0)) throw bad_input("--checkpoint cannot be negative");
    });
    Index cache_bytes = 0;
    for (const Input* input : {&a, &b, &c, &result}) {
      if (input->file) input->file->read_as(type);
      if (input->file) cache_bytes += input->file->cache_bytes();
    }
    context.team().release();
    caches = context.team().host_ledger().charge(cache_bytes);
  }

  void check_shapes() const {
    if (a.cols() != b.rows()) {
      throw bad_input("the shapes do not fit: {}, and {}; op(A) needs as many columns as op(B) has rows",
                      a.describe(), b.describe());
    }
    for (const Input* input : {&c, &result}) {
      if (input->file && (input->rows() != shape.m || input->cols() != shape.n)) {
        throw bad_input("the shapes do not fit: {}, but the product is {}x{}", input->describe(), shape.m,
                        shape.n);
      }
    }
  }

  void choose_type(const FileProduct& product) {
    if (!c.file && product.beta != 0.0) throw bad_input("--beta needs the matrix that it scales: give --c");
    const bool complex_scalars = product.alpha.imag() != 0 || product.beta.imag() != 0;
    type = make_type(complex_scalars, false);
    for (const Input* input : {&a, &b, &c}) {
      if (input->file) type = common_type(type, input->file->header().type);
    }
    // A result is held to the precision in which it is stored.
    if (result.file) {
      const Type stored = result.file->header().type;
      type = make_type(is_complex(type) || is_complex(stored), is_double(stored));
    }
    type = product.type.value_or(type);
    validate_scalars(product.alpha, product.beta, type);
  }
};

/// Of a result that an earlier run put in place. Its inputs may be gone, so the verdict is that run's.
Outcome published_outcome(const Communicator& comm, const FileProduct& job, Outcome outcome) {
  outcome.resumed_fraction = 1;
  if (const std::string residual = output_attribute(comm, job.result, "residual"); !residual.empty()) {
    outcome.verdict = {.residual = std::strtod(residual.c_str(), nullptr),
                       .tolerance = Tolerance(outcome.type, outcome.shape.k).classical()};
  }
  return outcome;
}

OutputMatrix::Attributes product_attributes(const FileProduct& product, const Inputs& inputs,
                                            const Outcome& outcome) {
  const auto [rows, cols, layers] = outcome.grid;
  OutputMatrix::Attributes attributes{{"a", inputs.a.file->name()},
                                      {"b", inputs.b.file->name()},
                                      {"op_a", std::string(name(product.op_a))},
                                      {"op_b", std::string(name(product.op_b))},
                                      {"alpha", to_string(product.alpha)},
                                      {"beta", to_string(product.beta)},
                                      {"math", outcome.math},
                                      {"grid", fmt::format("{}x{}x{}", rows, cols, layers)},
                                      {"verified", outcome.verdict ? "true" : "false"}};
  if (outcome.moduli > 0) attributes.emplace_back("moduli", std::to_string(outcome.moduli));
  if (inputs.c.file) attributes.emplace_back("c", inputs.c.file->name());
  if (outcome.verdict) attributes.emplace_back("residual", fmt::format("{}", outcome.verdict->residual));
  return attributes;
}

/// A layout for one pass over a file: each worker takes a band of whole lines, unless the user chose
/// otherwise.
Distribution bands(Context& context, const Store::Header& header, const Choices& choices) {
  const int workers = context.team().size();
  context.comm().agree([&] { validate(choices, workers); });
  const bool by_rows = header.order == Order::row_major;
  const GridShape grid = choices.grid.value_or(by_rows ? GridShape{workers, 1} : GridShape{1, workers});
  const auto axis = [&](Index extent, int procs) {
    return Axis::cyclic(extent, choices.tile.value_or(ceil_div(extent, procs)), procs);
  };
  return Distribution::row_by_row(axis(header.rows, grid.rows), axis(header.cols, grid.cols * grid.layers));
}

/// Staging for a job that holds no matrix in memory.
void reserve_staging(Context& context, const Shape& shape, Type type) {
  const Machine& machine = context.machine();
  context.team().release();
  context.team().reserve(
      staging_chunk({machine.memory, machine.host_memory}, shape, type, context.team().size()));
}

}  // namespace

std::shared_ptr<InputMatrix> open_input(Context& context, const std::string& name) {
  // Under a cap that leaves next to nothing, a cache would only move the smallest cap that works.
  const Index cache = std::min(context.comm().min(context.team().host_ledger().cap()) / 16, 128 * MiB);
  return InputMatrix::open(context.comm(), name, cache < 64 * KiB ? 0 : cache);
}

OutputMatrix::Attributes provenance(const Context& context, OutputMatrix::Attributes particular) {
  particular.emplace_back("gridgemm_version", version());
  particular.emplace_back("created", fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))));
  particular.emplace_back("backend", context.description().backend);
  return particular;
}

Outcome multiply_files(Context& context, const FileProduct& job, const Observer& observer) {
  Team& team = context.team();
  const Communicator& comm = team.comm();
  const Inputs inputs(context, job, false);
  const auto whole = [](Index rows, Index cols) {
    return Distribution::row_by_row(Axis::cyclic(rows, std::max<Index>(rows, 1), 1),
                                    Axis::cyclic(cols, std::max<Index>(cols, 1), 1));
  };
  const auto [m, n, k] = inputs.shape;
  Product product{job.alpha,
                  inputs.a.matrix(whole(m, k)),
                  inputs.b.matrix(whole(k, n)),
                  job.beta,
                  job.beta != 0.0 ? inputs.c.matrix(whole(m, n)) : Matrix(),
                  Matrix::wrap({whole(m, n), Residence::file, Order::row_major}, inputs.type, 0, {})};
  FileMultiplier multiplier(context, job, product, inputs.caches.get());
  const Plan plan = multiplier.plan();

  std::optional<Checkpoint> checkpoint;
  if (job.checkpoint) checkpoint.emplace(context, job, plan, observer);
  if (checkpoint && checkpoint->published()) {
    multiplier.identify(product, *checkpoint);
    checkpoint->discard();
    return published_outcome(comm, job, multiplier.planned());
  }
  const auto output =
      OutputMatrix::create(comm, job.result, plan.shape.m, plan.shape.n, plan.type, job.overwrite,
                           checkpoint ? std::optional(checkpoint->resumable()) : std::nullopt);
  const auto tidy = team.on_lone_error([&](const std::exception& /*error*/) { output->discard(); });
  if (observer.planned) observer.planned(multiplier.planned());

  product.c = product.c.through(output);
  if (checkpoint) checkpoint->attach(output);
  Outcome outcome = multiplier.run(product, observer, {}, checkpoint ? &*checkpoint : nullptr);
  if (passed(outcome)) {
    outcome.seconds.write += time_together(comm, [&] {
      OutputMatrix::Attributes attributes = product_attributes(job, inputs, outcome);
      if (checkpoint) std::ranges::copy(checkpoint->marks(), std::back_inserter(attributes));
      output->commit(provenance(context, attributes));
    });
  }
  if (checkpoint) checkpoint->discard();
  return outcome;
}

Outcome verify_files(Context& context, const FileProduct& job, const Observer& observer) {
  const Inputs inputs(context, job, true);
  context.comm().agree([&] { validate_math(job.choices, inputs.shape, inputs.type); });
  const auto in_bands = [&](const Input& input) {
    if (!input.file) return Matrix();
    return Matrix::in_store(input.file, bands(context, input.file->header(), job.choices)).with(input.op);
  };
  const Product product{job.alpha, in_bands(inputs.a), in_bands(inputs.b),
                        job.beta,  in_bands(inputs.c), in_bands(inputs.result)};
  reserve_staging(context, inputs.shape, inputs.type);
  Outcome outcome{.shape = inputs.shape, .type = inputs.type};
  outcome.seconds.verify = time_phase(context.comm(), observer, Phase::verify, [&] {
    outcome.verdict =
        check_product(context.team(), product, slack_of(job.choices, inputs.type, inputs.shape.k),
                      progress_of(observer, Phase::verify));
  });
  return outcome;
}

void generate_file(Context& context, const RandomFile& file, const Observer& observer) {
  const Shape shape{file.rows, file.cols, 0};
  context.comm().agree([&] { validate(shape, file.type); });
  const Distribution layout = bands(context, {file.rows, file.cols}, file.choices);
  reserve_staging(context, shape, file.type);
  const auto output =
      OutputMatrix::create(context.comm(), file.name, file.rows, file.cols, file.type, file.overwrite);
  fill_random(context.team(), Matrix::in_store(output, layout), {file.seed},
              progress_of(observer, Phase::write));
  output->commit(provenance(context, {{"seed", std::to_string(file.seed)}}));
}

}  // namespace gridgemm::detail
