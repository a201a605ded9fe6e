#include "files/chain_job.hpp"

#include "driver/phases.hpp"

namespace gridgemm::detail {
namespace {

std::vector<Index> sides_of(std::span<const Matrix> factors) {
  std::vector<Index> sides{factors.front().rows()};
  for (const Matrix& factor : factors) sides.push_back(factor.cols());
  return sides;
}

std::string formula_of(const ChainOrder& order, Subchain part, const std::vector<Term>& factors) {
  return order.formula(part, [&](Index number) { return factors.at(number).name; });
}

}  // namespace

FileProduct ChainJob::ends_of(const Communicator& comm, const FileChain& chain) {
  FileProduct ends = chain.options;
  comm.agree([&] {
    for (const auto& [option, given] : {std::pair{"--inner", !ends.inner.empty()},
                                        {"--rows", !ends.rows.empty()},
                                        {"--reduce", ends.reduce != Reduction::none},
                                        {"--checkpoint", ends.checkpoint.has_value()}}) {
      if (given) {
        throw bad_input("{} cannot go with a chain of {} factors; multiply two at a time",
                        with_option_names(option), chain.factors.size());
      }
    }
  });
  ends.b = chain.factors.back().name;
  ends.op_b = chain.factors.back().op;
  return ends;
}

ChainJob::ChainJob(Context& context, const FileChain& chain, const FileProduct& ends,
                   const FileInputs& inputs, const Observer& observer, Spill spill)
    : chain_(chain),
      inputs_(inputs),
      observer_(observer),
      order_(sides_of(inputs.factors())),
      multiplier_(context, ends, std::move(spill), inputs.host_bytes()) {
  for (const Matrix& factor : inputs.factors())
    factors_.push_back({factor, factor_symbol(chain, std::ssize(factors_))});
  for (const Subchain part : order_.products())
    multiplier_.require_plan(order_.shape(part), inputs.type(), ends.choices);
}

std::optional<ChainMultiplier::Step> ChainJob::last_step() {
  auto step = last_step(factors_, chain_.options.choices);
  if (!step) return step;
  const Batch& batch = inputs_.batches().front().batch;
  step->alpha = batch.alpha;
  step->beta = batch.beta;
  if (batch.c) step->addend = std::make_shared<Term>(Term{batch.c->page(0)});
  step->result = std::make_shared<Term>(Term{batch.result.page(0)});
  return step;
}

std::optional<ChainMultiplier::Step> ChainJob::last_step(const std::vector<Term>& factors,
                                                         const Choices& choices) {
  return step_for(order_.whole(), factors, choices);
}

std::optional<ChainMultiplier::Step> ChainJob::step_for(Subchain part, const std::vector<Term>& factors,
                                                        const Choices& choices) {
  const auto a = value_of(order_.left(part), factors, choices);
  const auto b = a ? value_of(order_.right(part), factors, choices) : nullptr;
  if (!b) return std::nullopt;
  return ChainMultiplier::Step{formula_of(order_, part, factors), a, b, choices};
}

std::shared_ptr<Term> ChainJob::value_of(Subchain part, const std::vector<Term>& factors,
                                         const Choices& choices) {
  if (part.is_factor()) return std::make_shared<Term>(factors.at(part.first));
  const auto step = step_for(part, factors, choices);
  return step ? multiply(*step) : nullptr;
}

/// What verify computes beyond the chain's own products counts as more of the last.
Observer ChainJob::next_observer() const {
  const Index parts = std::ssize(factors_) - 1;
  return observer_of(observer_, std::min(std::ssize(multiplier_.products()), parts - 1), parts);
}

std::shared_ptr<Term> ChainJob::multiply(const ChainMultiplier::Step& step) {
  return multiplier_.multiply(step, next_observer());
}

Outcome ChainJob::check(const ChainMultiplier::Step& step) {
  return multiplier_.check(step, next_observer());
}

ChainOutcome ChainJob::outcome(const std::optional<Outcome>& checked) const {
  ChainOutcome chain{.order = formula_of(order_, order_.whole(), factors_),
                     .products = multiplier_.products()};
  Outcome& whole = chain.whole;
  std::vector<ChainOutcome::Step> parts = chain.products;
  if (checked) parts.push_back({"", *checked});

  bool unjudged_intermediate = false;
  double entries = 0;
  // No product follows one that has failed.
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
    const Outcome& own = part->outcome;
    const double own_entries = double(own.shape.m) * double(own.shape.n);
    entries += own_entries;
    if (part == parts.rbegin()) {
      whole = own;
    } else {
      merge_outcomes(whole, own, own_entries / std::max(entries, 1.0));
      unjudged_intermediate = unjudged_intermediate || (own.verdict && own.verdict->unchecked_rows > 0);
    }
  }
  whole.shape = order_.shape(order_.whole());
  if (whole.verdict && !whole.verdict->ok && !parts.back().formula.empty())
    whole.verdict->fault = fmt::format("in {}, {}", parts.back().formula, whole.verdict->fault);
  // Any row of the result may depend on such an entry.
  if (whole.verdict && unjudged_intermediate) whole.verdict->unchecked_rows = whole.shape.m;

  whole.type = inputs_.type();
  whole.inputs = inputs_.described();
  whole.operations = 0;
  for (const Subchain part : order_.products()) whole.operations += flops(order_.shape(part), whole.type);
  for (const Shape& shape : order_.left_to_right())
    chain.operations_left_to_right += flops(shape, whole.type);
  return chain;
}

}  // namespace gridgemm::detail
