#include <complex>

#include "driver/phases.hpp"
#include "files/chain_job.hpp"
#include "io/naming.hpp"

namespace gridgemm::detail {
namespace {

/// The absolute values of a store's elements, in its type.
class Magnitudes final : public Store {
 public:
  explicit Magnitudes(std::shared_ptr<Store> store) : store_(std::move(store)) {}

  [[nodiscard]] Header header() const override { return store_->header(); }

  void read(const Runs& rows, const Runs& cols, std::byte* dense, Access access) override {
    store_->read(rows, cols, dense, access);
    const Type type = header().type;
    const Index count = rows.count * cols.count;
    if (type == Type::f32) replace<float>(dense, count);
    if (type == Type::f64) replace<double>(dense, count);
    if (type == Type::c64) replace<std::complex<float>>(dense, count);
    if (type == Type::c128) replace<std::complex<double>>(dense, count);
  }

  void write(const Runs& /*rows*/, const Runs& /*cols*/, const std::byte* /*dense*/,
             Access /*unused*/) override {
    throw failure("internal error: an input's magnitudes cannot be written");
  }

 private:
  template <class T>
  static void replace(std::byte* dense, Index count) {
    for (T& element : std::span(reinterpret_cast<T*>(dense), std::size_t(count))) element = std::abs(element);
  }

  std::shared_ptr<Store> store_;
};

/// Checks the result with an allowance for the rounding of every product, in any order. That is at most the
/// sum of their depths, in units of S = |alpha||A1||A2|..., in our result P and again in the other's.
///
/// Freivalds' test allows an error in proportion to the terms of its claim. So the claim here is that the
/// result is w S + (P - w S), where w scales the last product's depth up to twice that sum.
std::optional<Outcome> check_for_any_order(ChainJob& job, ChainMultiplier::Step last) {
  const auto given = std::exchange(last.result, nullptr);
  auto ours = job.multiply(last);
  if (!ours) return std::nullopt;
  const double last_depth = double(std::max<Index>(last.a->matrix.cols(), 1));
  last.a = last.b = nullptr;

  std::vector<Term> magnitudes;
  double depths = -double(job.factors().back().matrix.cols());
  for (const Term& factor : job.factors()) {
    const auto store = std::make_shared<Magnitudes>(factor.matrix.store());
    magnitudes.push_back({factor.matrix.through(store), fmt::format("|{}|", factor.name)});
    depths += double(factor.matrix.cols() + 1);
  }
  auto claim = job.last_step(magnitudes, {.grid = last.choices.grid, .math = Math::native});
  if (!claim) return std::nullopt;
  claim->formula = fmt::format("the allowance for {}", last.formula);
  claim->alpha = -2 * std::abs(last.alpha) * depths / (last_depth + 1);
  claim->beta = 1;
  claim->addend = std::move(ours);
  claim->addend = job.multiply(*claim);
  if (!claim->addend) return std::nullopt;
  claim->alpha = -claim->alpha;
  claim->choices = last.choices;
  claim->result = given;
  return job.check(*claim);
}

/// Beside the result, under a name that no file of the user's need allow.
Spill spill_beside(const Communicator& comm, const std::string& result) {
  std::string file;
  comm.agree([&] {
    if (comm.rank() == 0) file = io::split_name(result).file;
  });
  return {comm.broadcast(file) + ".verify.h5", {.overwrite = true}};
}

}  // namespace

ChainOutcome verify_chain(Context& context, const FileChain& chain, const Observer& observer) {
  const FileProduct ends = ChainJob::ends_of(context.comm(), chain);
  const FileInputs inputs(context, ends, true, {}, true, ChainJob::between(chain));
  ChainJob job(context, chain, ends, inputs, observer, spill_beside(context.comm(), ends.result));
  auto last = job.last_step();
  if (!last) return job.outcome();

  // Unless the chain cancels, the rounding of the intermediates is far below what the last product is
  // allowed.
  const Outcome narrow = job.check(*last);
  if (passed(narrow)) return job.outcome(narrow);
  std::optional<Outcome> wide = check_for_any_order(job, *std::exchange(last, std::nullopt));
  if (wide) wide->seconds.verify += narrow.seconds.verify;
  ChainOutcome outcome = job.outcome(wide);
  outcome.wide_bound = true;
  return outcome;
}

}  // namespace gridgemm::detail
