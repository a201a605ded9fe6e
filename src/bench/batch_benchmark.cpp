#include <cmath>
#include <cstring>
#include <deque>
#include <random>

#include "bench/timing.hpp"
#include "core/error.hpp"
#include "core/option_values.hpp"
#include "driver/batches.hpp"
#include "driver/job.hpp"
#include "routines/gemm/limits.hpp"
#include "runtime/generate.hpp"
#include "runtime/host_array.hpp"
#include "runtime/storage.hpp"

namespace gridgemm::detail {
namespace {

void require_possible(const Benchmark& benchmark) {
  const auto [m, n, k] = benchmark.shape;
  const Batching& batching = benchmark.batching;
  if (batching.gram && m != n) throw bad_input("--gram needs m = n, but they are {} and {}", m, n);
  if (batching.no_b && n != k) throw bad_input("--no-b needs n = k, but they are {} and {}", n, k);
  const Index pages = batching.pages.value_or(1);
  if (double(pages) * double(m * k + k * n + m * n) > 0x1p58)
    throw bad_input("{} pages of {} are too large to address", pages, to_string(benchmark.shape));
  validate_math(benchmark.choices, benchmark.shape, benchmark.type);
  if (batching.group && needs_residues(benchmark.choices, benchmark.type, k))
    throw bad_input("--group cannot go with a --tolerance below the error bound of the native product");
}

Index kept_of(Index count, std::optional<double> fraction) {
  return std::llround(double(count) * fraction.value_or(1));
}

/// A random `kept` of `count` indices, in increasing order.
std::vector<Index> choose(Index kept, Index count, std::mt19937_64& generator) {
  std::vector<Index> chosen;
  for (Index i = 0; std::ssize(chosen) < kept; ++i)
    if (Index(generator() % (count - i)) < kept - std::ssize(chosen)) chosen.push_back(i);
  return chosen;
}

/// A batch of random operands, the same on any number of workers.
class RandomBatch {
 public:
  /// With an `owner`, all of it is on that worker.
  RandomBatch(Context& context, const Benchmark& benchmark, std::optional<int> owner = {})
      : team_(context.team()),
        benchmark_(benchmark),
        owner_(owner),
        where_(context.options().memory ? Residence::host : Residence::device),
        generator_(benchmark.seed) {
    const auto [m, n, k] = benchmark.shape;
    const Batching& batching = benchmark.batching;
    const Index pages = batching.pages.value_or(1);
    const auto operand = [&](Shared which, Op op, Index rows, Index cols) {
      if (op != Op::n) std::swap(rows, cols);
      return allocate(batching.shared == which ? 1 : pages, rows, cols, benchmark.type);
    };
    const bool reduced = batching.reduce != Reduction::none;
    const Stack a = operand(Shared::a, benchmark.op_a, m, k);
    std::optional<Stack> b;
    if (!batching.no_b) b = batching.gram ? a : operand(Shared::b, benchmark.op_b, k, n);
    batch_ = {.a = a.with(benchmark.op_a),
              .result = allocate(pages, reduced ? 1 : kept_of(m, batching.rows), n,
                                 result_type(benchmark.type, batching.reduce)),
              .beta = reduced ? -1 : 0,
              .reduce = batching.reduce};
    if (b) batch_.b = b->with(benchmark.op_b);
    if (reduced) batch_.c = allocate(1, m, 1, benchmark.type);
    if (batching.inner) batch_.inner = allocate(pages, 1, k, benchmark.type);

    context.reserve_staging();
    fill(a, 0);
    if (b && !batching.gram) fill(*b, 1);
    if (batch_.c) fill(*batch_.c, 3);
    if (batch_.inner) fill_weights(batch_.inner->matrix);
    if (batching.rows) batch_.rows = rows_ = choose(kept_of(m, batching.rows), m, generator_);
  }
  RandomBatch(const RandomBatch&) = delete;
  RandomBatch& operator=(const RandomBatch&) = delete;

  [[nodiscard]] const Batch& batch() const { return batch_; }

  void spoil_result() { fill(batch_.result, 2); }

  /// Those of the kept rows and k. Without B, each element takes one multiplication.
  [[nodiscard]] double kept_flops() const {
    const Shape shape = batch_.shape();
    const Index k = kept_of(shape.k, benchmark_.batching.inner);
    const double each = batch_.b ? flops({shape.m, shape.n, k}, batch_.type())
                                 : (is_complex(batch_.type()) ? 6 : 1) * double(shape.m) * double(k);
    return double(batch_.pages()) * each;
  }

 private:
  /// Each worker has a run of whole pages, or of the rows of a lone page.
  Stack allocate(Index pages, Index rows, Index cols, Type type) {
    const int workers = owner_ ? 1 : team_.size();
    const Index tile = pages == 1 ? ceil_div(rows, workers) : ceil_div(pages, workers) * rows;
    auto layout = Distribution::row_by_row(Axis::cyclic(pages * rows, std::max<Index>(tile, 1), workers),
                                           Axis::cyclic(cols, cols, 1));
    layout.base = owner_.value_or(0);
    return {Matrix::allocate(team_, {layout, where_, Order::row_major}, type), pages, rows, cols};
  }

  void fill(const Stack& stack, std::uint64_t stream) {
    fill_random(team_, stack.matrix, {benchmark_.seed + stream, benchmark_.normal});
  }

  /// Ones at the kept places of each row, and zeros at the others.
  void fill_weights(const Matrix& weights) {
    const Type type = weights.type();
    const Index k = weights.cols();
    std::vector<std::byte> bytes(weights.rows() * k * size_of(type));
    const View all = View::dense(bytes.data(), type, weights.rows(), k, Order::row_major);
    const auto put = [&](Index page, Index i, auto one) {
      std::memcpy(all.data + all.offset(page, i) * size_of(type), &one, sizeof one);
    };
    for (Index page = 0; page < weights.rows(); ++page) {
      for (const Index i : choose(kept_of(k, benchmark_.batching.inner), k, generator_))
        is_double(type) ? put(page, i, 1.0) : put(page, i, 1.0F);
    }
    const auto store = make_host_arrays({weights.rows(), k, type, Order::row_major, size_of(type)},
                                        {{{all.rows, all.cols}, all}}, true);
    read_matrix(team_, Matrix::in_store(store, weights.layout()), weights);
  }

  Team& team_;
  Benchmark benchmark_;
  std::optional<int> owner_;
  Residence where_;
  std::mt19937_64 generator_;
  std::vector<Index> rows_;
  Batch batch_;
};

}  // namespace

BenchmarkOutcome run_batch_benchmark(Context& context, const Benchmark& benchmark) {
  Team& team = context.team();
  begin_job(team);
  const bool group = benchmark.batching.group;
  std::deque<RandomBatch> members;
  std::vector<Batch> batches;
  double kept_flops = 0;
  Benchmark member = benchmark;
  member.members.clear();
  for (const Shape& shape : group ? benchmark.members : std::vector{benchmark.shape}) {
    member.shape = shape;
    team.comm().agree([&] { require_possible(member); });
    members.emplace_back(context, member,
                         group ? std::optional(int(batches.size() % team.size())) : std::nullopt);
    batches.push_back(members.back().batch());
    kept_flops += members.back().kept_flops();
  }
  const Batch& batch = batches.front();
  const auto multiply = [&](bool check) {
    if (group) return run_batches(context, batches, {.choices = benchmark.choices, .check = check});
    return multiply_batch(context, batch, benchmark.choices, check);
  };

  // The warm-up loads kernels, touches pages, and shows how much room the baseline must leave.
  const Baseline baseline(context, benchmark, multiply(true).memory.peak);
  const Contender ours{[&] { multiply(false); }, kept_flops};
  ours.run();
  BenchmarkOutcome result = time_in_turns(team, benchmark, ours, baseline);

  // A reduced result can be checked only as it is made, so the check has a last run of its own.
  for (RandomBatch& random : members) random.spoil_result();
  Outcome& outcome = result.outcome;
  const double checked = time_together(team.comm(), [&] { outcome = multiply(true); });
  outcome.seconds = {.multiply = result.ours.median, .verify = std::max(checked - result.ours.median, 0.0)};
  outcome.split = split_of_median(team, ours, result.ours);
  return result;
}

}  // namespace gridgemm::detail
