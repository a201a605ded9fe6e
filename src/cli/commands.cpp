#include "cli/commands.hpp"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "api/arguments.hpp"
#include "api/inside.hpp"
#include "cli/info.hpp"
#include "cli/ls.hpp"
#include "cli/options/machine_file.hpp"
#include "cli/options/shipped_machines.hpp"
#include "cli/options/text_file.hpp"
#include "cli/output/chain_summary.hpp"
#include "cli/output/progress.hpp"
#include "cli/output/report.hpp"
#include "cli/output/selftest_table.hpp"
#include "cli/output/summary.hpp"
#include "cli/output/trace.hpp"
#include "cli/watchdog/signals.hpp"
#include "core/error.hpp"
#include "core/option_values.hpp"
#include "core/text.hpp"
#include "driver/job.hpp"

namespace gridgemm::detail {
namespace {

/// A command's way out to the screen and the report. All ranks call it alike, and only rank 0 writes.
class Output {
 public:
  Output(Context& context, const Settings& settings, const Stopwatch& process)
      : context_(context), settings_(settings), process_(process) {
    if (!settings.trace.empty()) trace_.emplace(context);
    enter("start-up");
  }
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output() { print(progress_.clear()); }

  [[nodiscard]] double seconds() const { return process_.seconds(); }

  void say(const std::string& text) { print(progress_.clear() + text); }

  /// Says what this rank is doing, to messages, the trace and profilers. `phase` is a literal.
  void enter(const char* phase) {
    if (std::exchange(phase_, phase) == phase) return;
    context_.comm().monitor()->set_phase(phase);
    if (trace_) trace_->enter(phase);
    range_ = {};
    range_ = context_.team().workers().front().device().range(phase);
  }

  Observer observer() {
    return {.progress =
                [this](Phase phase, double done) {
                  enter(name(phase));
                  print(progress_.update(phase, done, seconds()));
                },
            .should_stop = [] { return stop_signal() != 0; },
            .note =
                [this](const std::string& text) {
                  if (context_.comm().rank() == 0) {
                    print(progress_.clear());
                    print_error(text);
                  }
                }};
  }

  /// Collective.
  void write_trace() {
    if (trace_ && !trace_->write(settings_.trace))
      say(summary_line(
          "note", fmt::format("The trace has only each worker's first {} tasks.", Timeline::most_spans)));
  }

  /// Collective. The first record replaces the file, and later ones follow it.
  void report(Record record) {
    record.total_seconds = context_.comm().max(seconds());
    context_.comm().agree([&] {
      if (context_.comm().rank() != 0 || settings_.report.empty()) return;
      write_text("--report", settings_.report, format_report(settings_, context_.description(), record),
                 std::exchange(reported_, true));
    });
  }

  /// Collective. Writes the report and the trace of a job whose exit status is settled.
  void record(const Record& record) {
    const auto attempt = [&](const std::function<void()>& write) {
      try {
        write();
      } catch (const Error& error) {
        if (!error.on_all_ranks()) throw;
        if (context_.comm().rank() == 0) print_error(error.what());
      }
    };
    attempt([&] { report(record); });
    attempt([&] { write_trace(); });
  }

 private:
  /// A log that cannot be written is no reason to lose the product, so errors are ignored.
  void print(const std::string& text) const {
    if (text.empty() || settings_.quiet || context_.comm().rank() != 0) return;
    std::fputs(text.c_str(), stdout);
    std::fflush(stdout);
  }

  Context& context_;
  const Settings& settings_;
  const Stopwatch& process_;
  ProgressDisplay progress_{output_is_terminal()};
  bool reported_ = false;
  std::optional<Trace> trace_;
  std::string_view phase_;
  Handle<int> range_;
};

void multiply(const gridgemm::Context& context, const Settings& settings, Output& output) {
  Observer observer = output.observer();
  // A native product needs no excuse, unless the user or the plan expected something else.
  bool with_math = settings.given.contains("math") || settings.given.contains("tolerance");
  observer.planned = [&](const Outcome& plan) {
    with_math = with_math || plan.moduli > 0;
    output.say(summarize_product(settings.product, plan) + summarize_plan(plan));
  };
  observer.finished = [&](const Outcome& outcome) {
    with_math = with_math || outcome.moduli > 0 || outcome.resumed_fraction > 0;
    output.say(summarize_run(outcome, output.seconds(), with_math) + summarize_check(outcome.verdict));
    if (!outcome.verdict || outcome.verdict->ok) output.say(summary_line("wrote", settings.product.result));
    output.record({.outcome = outcome});
  };
  gridgemm::gemm(context, settings.product, observer);
}

void verify(const gridgemm::Context& context, const Settings& settings, Output& output) {
  const Outcome outcome = gridgemm::verify(context, settings.product, output.observer());
  output.say(summarize_product(settings.product, outcome) + summarize_check(outcome.verdict));
  output.report({.outcome = outcome});
  require_ok(outcome.verdict.value());
}

/// `multiply` or `verify`, with more than two factors.
void run_chain(Context& context, const Settings& settings, Output& output) {
  const FileChain chain = settings.chain();
  std::string call = describe(chain.options);
  for (const ChainFactor& factor : chain.factors)
    call += fmt::format("; {}({})", name(factor.op), factor.name);
  context.agree([&] { return call; }, [] {});
  context.update_caps();
  if (settings.command == Command::verify) {
    const ChainOutcome outcome = verify_chain(context, chain, output.observer());
    output.say(summarize_chain(chain, outcome) + summarize_check(outcome.whole.verdict) +
               summarize_bound(outcome));
    output.report({.outcome = outcome.whole, .chain = outcome});
    return require_ok(outcome.whole.verdict.value());
  }
  const ChainOutcome outcome =
      multiply_chain(context, chain, output.observer(),
                     [&](const ChainOutcome& plan) { output.say(summarize_chain(chain, plan)); });
  const Outcome& whole = outcome.whole;
  const bool with_math =
      settings.given.contains("math") || settings.given.contains("tolerance") || whole.moduli > 0;
  output.say(summarize_products(outcome) + summarize_run(whole, output.seconds(), with_math) +
             summarize_check(whole.verdict));
  if (!whole.verdict || whole.verdict->ok) output.say(summary_line("wrote", settings.product.result));
  output.record({.outcome = whole, .chain = outcome});
  if (whole.verdict) require_ok(*whole.verdict, ", so nothing was written");
}

void generate(Context& context, const Settings& settings, Output& output) {
  const RandomFile file = settings.random_file();
  generate_file(context, file, output.observer());
  output.say(summary_line("wrote", fmt::format("{}, {} in {} from seed {}", file.name,
                                               format_extents(file.extents), name(file.type), file.seed)));
  output.record({});
}

/// Times one product, and returns what went wrong with it, if anything did.
std::optional<Error> bench_one(Context& context, const Benchmark& benchmark, bool traced, Output& output) {
  BenchmarkOutcome result;
  try {
    result = run_benchmark(context, benchmark);
  } catch (const Error& error) {
    if (!error.on_all_ranks()) throw;
    output.say(bench_row(benchmark.shape, error));
    output.report(
        {.outcome = Outcome{.shape = benchmark.shape, .type = benchmark.type}, .error = error.what()});
    return error;
  }
  output.say(bench_row(benchmark.shape, result));
  if (traced) output.say(summarize_overlap(result.outcome.split));
  output.report({.outcome = result.outcome, .ours = result.ours, .baseline = result.baseline});
  const Verdict verdict = result.outcome.verdict.value();
  return verdict.ok ? std::nullopt : std::optional(Error(Status::check_failed, verdict.fault));
}

void bench(Context& context, const Settings& settings, Output& output) {
  output.enter("bench");
  output.say(bench_heading(settings.benchmark({})));
  std::optional<Error> worst;  // the first failed check, or else the first size that could not run
  int faults = 0;
  std::vector<Shape> rows = settings.shapes;
  if (settings.timing.batching.group)
    rows = {std::ranges::max(rows, {}, [](const Shape& x) { return flops(x, Type::f64); })};
  for (const Shape& shape : rows) {
    const auto fault = bench_one(context, settings.benchmark(shape), !settings.trace.empty(), output);
    if (!fault) continue;
    ++faults;
    const bool wrong = fault->status() == Status::check_failed;
    if (worst && (!wrong || worst->status() == Status::check_failed)) continue;
    worst = Error(fault->status(),
                  fmt::format("{} {}{}", to_string(shape), wrong ? "failed its check" : "could not run",
                              settings.quiet ? fmt::format(": {}", fault->what()) : ""));
  }
  output.write_trace();
  if (!worst) return;
  throw Error(worst->status(), fmt::format("{} of {} sizes failed; {}", faults, rows.size(), worst->what()),
              true);
}

void calibrate_machine(Context& context, const Settings& settings, Output& output) {
  const Communicator& comm = context.comm();
  const std::string& path = settings.product.result;
  comm.agree([&] {
    if (comm.rank() != 0) return;
    check_writable("--output", path);
    if (!settings.product.overwrite && std::filesystem::exists(path)) {
      throw bad_input("{} exists; give --overwrite to replace it", path);
    }
  });
  output.enter("calibrate");
  const std::string title =
      fmt::format("{}, as gridgemm {} calibrated it", context.description().workers.front().model, version());
  const std::string text = format_machine_file(calibrated_machine_file(calibrate(context), context), title);
  comm.agree([&] {
    if (comm.rank() == 0) write_text("--output", path, text);
  });
  output.say(fmt::format("\n{}\n{}", text, summary_line("wrote", path)));
  output.report({});
}

void info(Context& context, Output& output) {
  output.say(summarize_details(context.description()));
  const auto links = try_all_links(context);
  output.say(summarize_links(context.description(), links));
  output.report({.links = links});
  require_whole(context.description(), links);
}

void selftest(Context& context, const Settings& settings, Output& output) {
  Description& description = context.description();
  if (const std::string caveat = selftest_caveat(description); !caveat.empty())
    output.say(summary_line("note", description.notes.emplace_back(caveat)));

  output.enter("links");
  Record record{.links = try_all_links(context)};
  // Over a bad link every algorithm would fail, and hide the cause.
  if (!std::ranges::all_of(record.links, &LinkTrial::ok)) {
    output.say(summarize_links(description, record.links));
    output.record(record);
    require_whole(description, record.links);
  }
  output.say(selftest_links(record.links));

  if (!settings.rates) {
    output.enter("calibrate");
    use_measured_rates(context, record.links);
  }
  record.rates = worker_rates(context);
  output.say(selftest_heading(*record.rates, settings.machine));
  for (int number = 0; const char* algorithm : names(Algorithm{})) {
    output.enter(algorithm);
    output.say(selftest_row(record.algorithms.emplace_back(try_algorithm(context, Algorithm(number++)))));
  }
  output.say(selftest_footing(record.algorithms));
  output.record(record);
  require_right(record.algorithms);
  output.say(summary_line("passed", fmt::format("every check, and every checksum is {}", known_checksum)));
}

}  // namespace

void run_plan(const Settings& settings) {
  const BackendKind backend = settings.options.backend;
  const MachineFile file = settings.machine.empty()
                               ? typical_machine_file(backend != BackendKind::cpu)
                               : parse_machine_file(machine_text(settings.machine), settings.machine);
  if (backend == (file.gpu ? BackendKind::cpu : BackendKind::cuda)) {
    throw bad_input("--backend is not the back end that {} describes", settings.machine);
  }
  check_report_paths(settings);
  const std::vector<Forecast> forecasts = make_forecasts(settings, file);
  if (!settings.quiet) std::fputs(summarize_forecasts(settings.product, forecasts).c_str(), stdout);
  if (!settings.report.empty()) write_text("--report", settings.report, format_report(settings, forecasts));
}

void run_command(const gridgemm::Context& library, const Settings& settings, const Stopwatch& process) {
  Context& context = Inside::of(library);
  Output output(context, settings, process);
  output.say(summarize_machine(context.description()));
  if (!settings.more.empty()) return context.call([&] { run_chain(context, settings, output); });
  switch (settings.command) {
    case Command::multiply:
      return multiply(library, settings, output);
    case Command::verify:
      return verify(library, settings, output);
    case Command::generate:
      return generate(context, settings, output);
    case Command::bench:
      return bench(context, settings, output);
    case Command::plan:
      return run_plan(settings);
    case Command::calibrate:
      return calibrate_machine(context, settings, output);
    case Command::info:
      return info(context, output);
    case Command::selftest:
      return selftest(context, settings, output);
    case Command::ls:
      return run_ls(settings);
  }
}

}  // namespace gridgemm::detail
