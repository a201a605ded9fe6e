#include "driver/multiplier.hpp"

#include "core/error.hpp"
#include "driver/gram.hpp"
#include "driver/job.hpp"
#include "routines/gemm/local_product.hpp"
#include "routines/gemm/planner/slabs.hpp"
#include "routines/ozaki/passes.hpp"
#include "routines/syrk/symmetrize.hpp"
#include "routines/syrk/triangle_blocks.hpp"
#include "runtime/storage.hpp"

namespace gridgemm::detail {

namespace {

Plan agreed_plan(const Team& team, const Machine& machine, const Problem& problem, const Choices& choices) {
  Plan plan;
  team.comm().agree([&] { plan = choose_plan(problem, team.size(), choices, machine); });
  return plan;
}

Share overlap(const Share& x, const Share& y) {
  return {x.rows.within(y.rows.start, y.rows.start + y.rows.count),
          x.cols.within(y.cols.start, y.cols.start + y.cols.count)};
}

}  // namespace

Multiplier::Multiplier(Team& team, const Machine& machine, const Problem& problem, const Choices& choices)
    : Multiplier(team, machine, agreed_plan(team, machine, problem, choices), choices, problem.gram) {
  // Residues are rounded once, and a slab is saved finished, so neither can be added up in stretches.
  if (!gram_ || !problem.from_files || problem.in_slabs || selects_moduli()) return;
  out_of_core_ = out_of_core_plan(plan(), choices, machine);
  if (out_of_core_) outcome_ = describe_gram(plan(), out_of_core_, choices, machine);
}

Multiplier::Multiplier(Team& team, const Machine& machine, const Plan& plan, const Choices& choices,
                       bool gram)
    : team_(team), plans_(plan, choices, machine, gram), gram_(gram) {
  describe(plan);
}

void Multiplier::describe(const Plan& running) {
  outcome_ = gram_ ? describe_gram(running, {}, plans_.choices(), plans_.machine())
                   : describe_plan(running, plans_.choices(), plans_.machine());
}

void Multiplier::keep_native(const std::string& reason) {
  if (selects_moduli()) {
    const auto native = plans_({});
    if (!native) throw everywhere(out_of_memory("the native product needs more memory"));
    plans_ = Retuner(native->plan, plans_.choices(), plans_.machine(), gram_);
    describe(plan());
  }
  outcome_.math_reason = reason;
}

void Multiplier::prepare() { detail::prepare(team_, out_of_core_.value_or(plan()), !selects_moduli()); }

Passes Multiplier::passes_for(const Product& product) {
  outcome_.bytes_received = 0;
  const bool on_host = team_.workers().front().device().is_host();
  if (!selects_moduli()) {
    const Plan& running = out_of_core_.value_or(plan());
    depth_ = summation_depth(running, on_host, ceil_div(plan().shape.k, std::max<Index>(running.shape.k, 1)));
    return single_pass(running);
  }

  Passes passes = choose_passes(team_, plans_, product, gram_);
  const Outcome::Memory host_memory = outcome_.host_memory;
  describe(passes.all.front().plan);
  outcome_.host_memory = host_memory;
  outcome_.math_reason = passes.reason;
  outcome_.passes = passes.count;
  outcome_.fallback_fraction = passes.fallback_fraction;
  outcome_.bytes_received = passes.selection_bytes_received;
  outcome_.memory.planned = passes.selection_memory;
  depth_ = 0;
  for (const Pass& pass : passes.all) {
    depth_ = std::max(depth_, summation_depth(pass.plan, on_host) + passes.count);
    outcome_.memory.planned = std::max(outcome_.memory.planned, footprint(pass.plan).device);
    detail::prepare(team_, pass.plan);
  }
  return passes;
}

void Multiplier::start(const Product& product, const std::function<void()>& fill_old_c) {
  if (gram_) return run(product);
  const Passes passes = passes_for(product);
  if (fill_old_c) fill_old_c();
  start_window({Runs::range(0, plan().shape.m), Runs::range(0, plan().shape.n)}, product, passes, {});
}

void Multiplier::run(const Product& product, const Progress& progress, const Windows& windows) {
  const Passes passes = passes_for(product);
  const Shape& shape = plan().shape;
  const auto run_part = [&](const Share& window, const Progress& report) {
    gram_ ? run_gram(window.rows, product, passes, report) : run_window(window, product, passes, report);
  };
  if (!windows) return run_part({Runs::range(0, shape.m), Runs::range(0, shape.n)}, progress);

  while (const auto window = windows(passes.all.front().plan)) {
    const Runs lines = slabs_are_rows(shape) ? window->rows : window->cols;
    const auto all = double(slab_lines(shape));
    run_part(*window, part_of(progress, double(lines.start) / all, double(lines.start + lines.count) / all));
  }
}

/// Finishes these rows of C, when those above them are finished.
void Multiplier::run_gram(const Runs& rows, const Product& product, const Passes& passes,
                          const Progress& progress) {
  const Plan& main = passes.all.front().plan;
  const std::vector<Share> strips = TriangleBlocks(main, plans_.machine()).windows(rows);
  double area = 0;
  for (const Share& strip : strips) area += double(strip.elements());
  const auto run_strips = [&](const Product& part, const Progress& report) {
    for (double done = 0; const Share& strip : strips) {
      const double before = std::exchange(done, done + double(strip.elements()));
      run_window(strip, part, passes, part_of(report, before / area, done / area));
    }
  };
  const Product alone{product.alpha, product.a, product.b, 0, product.c, product.c};
  out_of_core_ ? for_each_stretch(team_, *out_of_core_, alone, progress, run_strips)
               : run_strips(alone, progress);
  symmetrize(team_, product.c, rows, gram_op(main.a, main.b), Geometry(main).scratch_bytes());
  if (product.beta != 0.0)
    add_matrix(team_, product.beta, product.old_c.row_range(rows), product.c.row_range(rows));
}

void Multiplier::run_window(const Share& window, const Product& product, const Passes& passes,
                            const Progress& progress) {
  // With progress the host waits for each step, and otherwise for them all.
  const Geometry geometry(passes.all.front().plan);
  const double waits = progress ? double(std::max<Index>(geometry.blocks() * geometry.steps, 1)) : 1;
  const auto working = team_.expect_on_gpus(10 + 20 * outcome_.predicted_seconds / waits);
  start_window(window, product, passes, progress);
  team_.finish();
  if (progress) progress(1);
}

/// Runs what each pass has of the window, and leaves the waiting for the last part to Team::finish.
void Multiplier::start_window(const Share& window, Product product, const Passes& passes,
                              const Progress& progress) {
  std::vector<std::pair<const Pass*, Share>> parts;
  double area = 0;
  for (const Pass& pass : passes.all) {
    for (const Share& own : pass.windows) {
      if (const Share part = overlap(window, own); part.elements() > 0)
        area += double(parts.emplace_back(&pass, part).second.elements());
    }
  }
  if (parts.empty()) return team_.start([] {});

  for (double done = 0; const auto& [pass, part] : parts) {
    if (done > 0) team_.finish();
    if (done > 0 && product.scaling != &pass->scaling && product.c.store()) product.c.store()->flush();
    if (pass->adds) {
      product.old_c = product.c;
      product.beta = 1;
    }
    product.scaling = &pass->scaling;
    Plan plan = pass->plan;
    plan.window = part;
    if (gram_) plan.stair = stair_of(plans_.machine());
    const double before = std::exchange(done, done + double(part.elements()));
    outcome_.bytes_received +=
        detail::start(team_, plan, product, part_of(progress, before / area, done / area));
  }
}

Slack Multiplier::slack() const {
  Slack slack =
      outcome_.math == name(Math::native) ? Slack{} : slack_of(plans_.choices(), plan().type, plan().shape.k);
  slack.depth = depth_;
  return slack;
}

Slack slack_of(const Choices& choices, Type type, Index k) {
  if (choices.math == Math::tf32) return {.bits = 11};
  if (choices.math == Math::bf16) return {.bits = 8};
  return {.normwise =
              choices.moduli ? normwise_error(type, k, *choices.moduli) : choices.tolerance.value_or(0)};
}

}  // namespace gridgemm::detail
