#include "api/multiplier.hpp"

#include "api/gram.hpp"
#include "api/job.hpp"
#include "core/error.hpp"
#include "engine/guard.hpp"
#include "engine/mirror.hpp"
#include "plan/search.hpp"
#include "plan/slabs.hpp"
#include "plan/triangle.hpp"

namespace gridgemm::detail {

namespace {

Plan agreed_plan(const Team& team, const Machine& machine, const Problem& problem, const Choices& choices) {
  Plan plan;
  team.comm().agree([&] { plan = choose_plan(problem, team.size(), choices, machine); });
  return plan;
}

}  // namespace

Multiplier::Multiplier(Team& team, const Machine& machine, const Problem& problem, const Choices& choices)
    : Multiplier(team, machine, agreed_plan(team, machine, problem, choices), choices, problem.gram) {
  // Residues are rounded once, and a slab is saved finished, so neither can be added up in stretches.
  if (!gram_ || !problem.from_files || problem.in_slabs || guarded_) return;
  stretch_ = stretch_plan(plan_, choices, machine);
  describe();
}

Multiplier::Multiplier(Team& team, const Machine& machine, const Plan& plan, const Choices& choices,
                       bool gram)
    : team_(team),
      machine_(machine),
      choices_(choices),
      plan_(plan),
      gram_(gram),
      guarded_(plan.arithmetic.method == Method::residues) {
  describe();
}

void Multiplier::describe() {
  const Plan& running = stretch_ ? *stretch_ : plan_;
  outcome_ = describe_plan(running, choices_, machine_);
  outcome_.gram = gram_;
  if (gram_) outcome_.predicted_seconds = Staircase(running, machine_).seconds();
  if (!stretch_) return;
  outcome_.shape = plan_.shape;
  outcome_.residence.a = outcome_.residence.b = name(Residence::file);
  const auto bytes = double(plan_.a.layout.largest_share() * size_of(plan_.type));
  outcome_.predicted_seconds = outcome_.predicted_seconds * double(ceil_div(plan_.shape.k, running.shape.k)) +
                               streaming_seconds(Residence::file, bytes, plan_, machine_);
}

void Multiplier::keep_native(const std::string& reason) {
  const auto native = guarded_ ? tuned({}) : Candidate{plan_};
  if (!native) throw Error(Status::bad_input, "the native product needs more memory", true);
  guarded_ = false;
  adopt(native->plan, reason);
}

void Multiplier::prepare() { detail::prepare(team_, stretch_.value_or(plan_), !guarded_); }

void Multiplier::start(const Product& product) {
  if (guarded_ || gram_) return run(product);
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
  if (!windows) {
    return gram_ ? run_gram(Runs::range(0, plan_.shape.m), product, passes, progress)
                 : run_window(plan_, product, passes, progress);
  }

  for (Plan part = plan_; (part.window = windows(plan_));) {
    const Runs lines = slabs_are_rows(part.shape) ? part.window->rows : part.window->cols;
    const auto all = double(slab_lines(part.shape));
    const Progress overall =
        part_of(progress, double(lines.start) / all, double(lines.start + lines.count) / all);
    gram_ ? run_gram(lines, product, passes, overall) : run_window(part, product, passes, overall);
  }
}

/// Finishes these rows of C, when those above them are finished.
void Multiplier::run_gram(const Runs& rows, const Product& product, const std::vector<Scaling>& passes,
                          const Progress& progress) {
  Plan plan = stretch_.value_or(plan_);
  const Index scratch_bytes = Geometry(plan).scratch_bytes();
  const std::vector<Share> stairs = Staircase(plan, machine_).windows(rows);
  double area = 0;
  for (const Share& stair : stairs) area += double(stair.elements());
  const auto climb = [&](const Product& part, const Progress& report) {
    for (double done = 0; const Share& stair : stairs) {
      const double before = std::exchange(done, done + double(stair.elements()));
      plan.window = stair;
      run_window(plan, part, passes, part_of(report, before / area, done / area));
    }
  };
  stretch_ ? for_each_stretch(team_, *stretch_, product, progress, climb) : climb(product, progress);
  mirror(team_, product.c, rows, gram_op(plan.a, plan.b), scratch_bytes);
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
    const auto all = double(passes.size());
    outcome_.bytes_received +=
        execute(team_, plan, product, part_of(progress, double(pass) / all, double(pass + 1) / all));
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
  describe();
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
  return {.normwise = choices.moduli ? normwise_error(type, k, *choices.moduli) : choices.tolerance.value_or(0)};
}

}  // namespace gridgemm::detail
