#include "api/multiplier.hpp"

#include "api/job.hpp"
#include "core/error.hpp"
#include "engine/guard.hpp"
#include "plan/search.hpp"
#include "plan/slabs.hpp"

namespace gridgemm::detail {

namespace {

Plan agreed_plan(const Team& team, const Machine& machine, const Problem& problem, const Choices& choices) {
  Plan plan;
  team.comm().agree([&] { plan = choose_plan(problem, team.size(), choices, machine); });
  return plan;
}

}  // namespace

Multiplier::Multiplier(Team& team, const Machine& machine, const Problem& problem, const Choices& choices)
    : Multiplier(team, machine, agreed_plan(team, machine, problem, choices), choices) {}

Multiplier::Multiplier(Team& team, const Machine& machine, const Plan& plan, const Choices& choices)
    : team_(team),
      machine_(machine),
      choices_(choices),
      plan_(plan),
      guarded_(plan.arithmetic.method == Method::residues),
      outcome_(describe_plan(plan, choices, machine)) {}

void Multiplier::prepare() { gridgemm::detail::prepare(team_, plan_, !guarded_); }

void Multiplier::start(const Product& product) {
  if (guarded_) return run(product);
  outcome_.bytes_received = detail::start(team_, plan_, product);
}

void Multiplier::run(const Product& product, const Progress& progress, const Windows& windows) {
  std::optional<Guard> guard;
  std::vector<Scaling> passes(1);
  if (guarded_) {
    const Index k = product.alpha == 0.0 ? 0 : plan_.shape.k;
    for (Worker& worker : team_.workers()) worker.timeline().open(Queue::compute, "guard");
    guard.emplace(team_, product.a.sub(0, 0, plan_.shape.m, k), product.b.sub(0, 0, k, plan_.shape.n));
    for (Worker& worker : team_.workers()) worker.timeline().close();
    passes = settle(*guard);
    detail::prepare(team_, plan_);
  }
  outcome_.passes = int(passes.size());
  outcome_.bytes_received = 0;
  if (!windows) return run_window(plan_, product, passes, progress);

  for (Plan part = plan_; (part.window = windows(plan_));) {
    const Runs lines = slabs_are_rows(part.shape) ? part.window->rows : part.window->cols;
    const Progress overall = [&](double done) {
      progress((double(lines.start) + done * double(lines.count)) / double(slab_lines(part.shape)));
    };
    run_window(part, product, passes, progress ? overall : Progress());
  }
}

void Multiplier::run_window(const Plan& plan, Product product, const std::vector<Scaling>& passes,
                            const Progress& progress) {
  // With progress the host waits for each step, and otherwise for them all.
  const Geometry geometry(plan_);
  const double waits = progress ? double(std::max<Index>(geometry.blocks() * geometry.steps, 1)) : 1;
  const auto working = team_.expect_on_gpus(10 + 20 * outcome_.predicted_seconds / waits);
  for (std::size_t pass = 0; pass < passes.size(); ++pass) {
    if (pass > 0) {
      if (product.c.store()) product.c.store()->flush();
      product.old_c = product.c;
      product.beta = 1;
    }
    product.scaling = &passes[pass];
    const Progress part = [&](double done) { progress((double(pass) + done) / double(passes.size())); };
    outcome_.bytes_received += execute(team_, plan, product, progress ? part : Progress());
  }
}

/// Adopts the plan for this data, and returns its passes.
std::vector<Scaling> Multiplier::settle(const Guard& guard) {
  const std::optional<int> moduli = choices_.moduli ? choices_.moduli : guard.moduli_needed();
  const std::string reason =
      choices_.moduli ? "--moduli set their number" : "the fewest that keep the error bound";
  if (choices_.math == Math::reproducible) {
    auto passes = moduli ? std::vector{guard.scaling(*moduli)} : guard.bands();
    const auto fitting = tuned(guard.arithmetic(moduli.value_or(most_moduli(plan_.type))));
    if (!fitting)
      throw Error(Status::bad_input, "this data needs more memory under --math reproducible", true);
    adopt(fitting->plan, moduli ? reason
                                : fmt::format("in {} passes over bands of exponents, as {}", passes.size(),
                                              guard.widest_line()));
    return passes;
  }

  const auto native = tuned({});
  const auto residues = moduli && guard.finite() ? tuned(guard.arithmetic(*moduli)) : std::nullopt;
  if (residues &&
      (choices_.moduli || !native || residues->cost.total - residues->cost.guard < native->cost.total)) {
    adopt(residues->plan, reason);
    return {guard.scaling(*moduli)};
  }
  if (!native)
    throw Error(Status::bad_input, "this data needs more memory under --math fast; use --math native", true);
  adopt(native->plan, !guard.finite() ? "the data holds NaN or infinity"
                      : !moduli       ? "no number of moduli keeps the error bound, as " + guard.widest_line()
                                      : fmt::format("the data needs {} moduli, which {}", *moduli,
                                              residues ? "is slower" : "do not fit in memory"));
  return {{}};
}

std::optional<Candidate> Multiplier::tuned(const Arithmetic& arithmetic) {
  for (const auto& [known, candidate] : tuned_) {
    if (known == arithmetic) return candidate;
  }
  Plan plan = plan_;
  plan.arithmetic = arithmetic;
  return tuned_.emplace_back(arithmetic, retune(plan, choices_, machine_)).second;
}

void Multiplier::adopt(const Plan& plan, std::string reason) {
  const Outcome::Memory host_memory = outcome_.host_memory;
  plan_ = plan;
  outcome_ = describe_plan(plan, choices_, machine_);
  outcome_.host_memory = host_memory;
  outcome_.math_reason = std::move(reason);
}

Slack Multiplier::slack() const {
  return plan_.arithmetic.method == Method::native ? Slack{} : slack_of(choices_, plan_.type, plan_.shape.k);
}

Slack slack_of(const Choices& choices, Type type, Index k) {
  // Tensor cores may cut an operand to TF32's 11 bits rather than round it.
  if (choices.math == Math::tf32) return {.relative = 0x1p-9 * (1 + 0x1p-10)};
  if (choices.math == Math::bf16) return {.relative = 0x1p-7 * (1 + 0x1p-8)};
  return {.normwise = choices.moduli ? normwise_error(type, k, *choices.moduli) : 0};
}

}  // namespace gridgemm::detail
