#include <cmath>

#include "driver/multiplier.hpp"
#include "driver/phases.hpp"
#include "files/chain_job.hpp"
#include "io/naming.hpp"
#include "kernels/residue/bits.hpp"

namespace gridgemm::detail {
namespace {

/// A row-major store whose elements are changed as they are read.
class Mapped final : public Store {
 public:
  using Map = std::function<Scalar(Scalar value, Index position)>;

  Mapped(std::shared_ptr<Store> store, Map map) : store_(std::move(store)), map_(std::move(map)) {}

  [[nodiscard]] Header header() const override { return store_->header(); }

  void read(const Runs& rows, const Runs& cols, std::byte* dense, Access access) override {
    store_->read(rows, cols, dense, access);
    is_double(header().type) ? apply(rows, cols, reinterpret_cast<double*>(dense))
                             : apply(rows, cols, reinterpret_cast<float*>(dense));
  }

  void write(const Runs& /*rows*/, const Runs& /*cols*/, const std::byte* /*dense*/,
             Access /*unused*/) override {
    throw failure("internal error: a chain's factor cannot be written");
  }

 private:
  template <class Real>
  void apply(const Runs& rows, const Runs& cols, Real* parts) const {
    const Header whole = header();
    const bool complex = is_complex(whole.type);
    for (Index i = 0; i < rows.count; ++i) {
      for (Index j = 0; j < cols.count; ++j) {
        const Scalar value = map_({parts[0], complex ? parts[1] : 0}, rows[i] * whole.cols + cols[j]);
        *parts++ = Real(value.real());
        if (complex) *parts++ = Real(value.imag());
      }
    }
  }

  std::shared_ptr<Store> store_;
  Map map_;
};

Term mapped(const Term& factor, std::string name, Mapped::Map map) {
  return {factor.matrix.through(std::make_shared<Mapped>(factor.matrix.store(), std::move(map))),
          std::move(name)};
}

/// The sum of the inner dimensions, and one for each factor: the most roundings that a term takes in any
/// order.
double depth_of(const std::vector<Term>& factors) {
  double depth = -double(factors.back().matrix.cols());
  for (const Term& factor : factors) depth += double(factor.matrix.cols() + 1);
  return depth;
}

/// Estimates the chain's condition: checks the last product against the result of factors whose elements have
/// been changed at random, by many times what rounding amounts to. Nothing if one of those products fails.
std::optional<Outcome> check_perturbed(ChainJob& job, ChainMultiplier::Step last) {
  const Type type = last.a->matrix.type();
  const double depth = depth_of(job.factors());
  const Slack slack = slack_of(last.choices, type, Index(depth));
  const double change =
      std::min((std::min(depth, 1024.0) + 4 * std::sqrt(depth) + 8) * unit_roundoff(type) +
                   (slack.bits > 0 ? std::ldexp(1.0, -slack.bits) : 0) + slack.normwise * std::sqrt(depth),
               0.25);
  std::vector<Term> perturbed;
  for (const Term& factor : job.factors()) {
    const kernels::u64 seed = kernels::scrambled(perturbed.size() + 1);
    perturbed.push_back(mapped(factor, fmt::format("~{}", factor.name), [=](Scalar value, Index position) {
      const double uniform = double(std::int64_t(kernels::scrambled(seed + position))) * 0x1p-62;  // to +-2
      return value * (1 + change * uniform);
    }));
  }
  auto step = job.last_step(perturbed, last.choices);
  if (!step) return std::nullopt;
  step->alpha = last.alpha;
  step->beta = last.beta;
  step->addend = last.addend;
  last.result = job.multiply(*step);
  step.reset();
  return last.result ? std::optional(job.check(last)) : std::nullopt;
}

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
  for (const Term& factor : job.factors()) {
    magnitudes.push_back(mapped(factor, fmt::format("|{}|", factor.name),
                                [](Scalar value, Index /*position*/) { return std::abs(value); }));
  }
  auto claim = job.last_step(magnitudes, {.grid = last.choices.grid, .math = Math::native});
  if (!claim) return std::nullopt;
  claim->formula = fmt::format("the allowance for {}", last.formula);
  claim->alpha = -2 * std::abs(last.alpha) * depth_of(job.factors()) / (last_depth + 1);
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
  Outcome narrow = job.check(*last);
  if (passed(narrow)) return job.outcome(narrow);

  // The bound for any order soon exceeds the result itself. So it is only for a result that is off by no more
  // than the chain's condition can explain.
  constexpr double margin = 32;
  const std::optional<Outcome> perturbed = check_perturbed(job, *last);
  if (!perturbed) return job.outcome();
  narrow.seconds.verify += perturbed->seconds.verify;
  const Verdict& explained = perturbed->verdict.value();
  if (narrow.verdict.value().residual > margin * std::max(explained.residual, explained.tolerance))
    return job.outcome(narrow);

  std::optional<Outcome> wide = check_for_any_order(job, *std::exchange(last, std::nullopt));
  if (wide) wide->seconds.verify += narrow.seconds.verify;
  ChainOutcome outcome = job.outcome(wide);
  outcome.wide_bound = true;
  return outcome;
}

}  // namespace gridgemm::detail
