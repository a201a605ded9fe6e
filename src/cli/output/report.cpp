#include "cli/output/report.hpp"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/options/options.hpp"
#include "cli/options/text_file.hpp"
#include "cli/output/summary.hpp"
#include "core/error.hpp"
#include "core/option_values.hpp"

namespace gridgemm::detail {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr int schema = 1;

Json json(const Shape& shape) { return {{"m", shape.m}, {"n", shape.n}, {"k", shape.k}}; }
Json json(const Outcome::Memory& memory) { return {{"planned", memory.planned}, {"peak", memory.peak}}; }
Json json(const Outcome::Residences& where) { return {{"a", where.a}, {"b", where.b}, {"c", where.c}}; }

Json json(const Outcome::Split& split) {
  return {{"compute", split.compute},
          {"communication", split.communication},
          {"exposed_communication", split.exposed_communication},
          {"exposed_io", split.exposed_io}};
}

Json json(const std::optional<Timing>& timing) {
  if (!timing) return nullptr;
  return {{"median", timing->median}, {"min", timing->min}, {"max", timing->max}, {"runs", timing->runs}};
}

Json json(const Description::Pairs& pairs) {
  Json object = Json::object();
  for (const auto& [key, value] : pairs) object[key] = value;
  return object;
}

Json hardware(const Description& description) {
  Json workers = Json::array();
  for (const WorkerInfo& worker : description.workers) {
    workers.push_back({{"rank", worker.rank},
                       {"host", worker.host},
                       {"device", worker.device},
                       {"model", worker.model},
                       {"uuid", worker.uuid},
                       {"threads", worker.threads},
                       {"cores", worker.cores},
                       {"numa_node", worker.numa_node >= 0 ? Json(worker.numa_node) : Json()},
                       {"memory", worker.memory}});
  }
  return {{"ranks", description.ranks}, {"nodes", description.nodes}, {"workers", workers}};
}

Json only_if(bool known, Json value) { return known ? std::move(value) : Json(); }

template <class T>
Json json(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json json(const std::vector<LinkTrial>& links) {
  const auto end = [](int worker) { return only_if(worker != Route::host, worker); };
  Json list = Json::array();
  for (const auto& [route, rate, ok] : links)
    list.push_back(
        {{"from", end(route.from)}, {"to", end(route.to)}, {"bytes_per_second", rate}, {"ok", ok}});
  return list;
}

Json json(const std::vector<Outcome::Input>& inputs) {
  Json by_role = Json::object();
  for (const auto& [role, file, shape, element, order, producer] : inputs) {
    by_role[role] = {{"name", file},
                     {"shape", shape},
                     {"element", element},
                     {"order", name(order)},
                     {"producer", only_if(!producer.empty(), producer)}};
  }
  return by_role;
}

/// Every product's report has the same keys. What was not planned or measured is null.
Json product_fields(const Settings& settings, const Outcome& outcome, bool started) {
  const bool multiplied = started && settings.command != Command::verify;
  const bool checked = outcome.verdict.has_value();
  const Verdict verdict = outcome.verdict.value_or(Verdict{.ok = false});
  const Outcome::Seconds& seconds = outcome.seconds;
  const FileProduct& product = settings.product;
  return {{"shape", json(outcome.shape)},
          {"pages", outcome.pages},
          {"inputs", json(outcome.inputs)},
          {"type", name(outcome.type)},
          {"op_a", name(product.op_a)},
          {"op_b", name(product.op_b)},
          {"alpha", to_string(product.alpha)},
          {"beta", to_string(product.beta)},
          {"inner", only_if(!product.inner.empty(), product.inner)},
          {"rows", only_if(!product.rows.empty(), product.rows)},
          {"rows_kept", only_if(!product.rows.empty(), outcome.shape.m)},
          {"reduce", only_if(product.reduce != Reduction::none, name(product.reduce))},
          {"gram", outcome.gram},
          {"math", only_if(multiplied, outcome.math)},
          {"math_requested", name(product.choices.math)},
          {"tolerance_requested", json(product.choices.tolerance)},
          {"math_reason", only_if(!outcome.math_reason.empty(), outcome.math_reason)},
          {"moduli", only_if(outcome.moduli > 0, outcome.moduli)},
          {"passes", only_if(multiplied, outcome.passes)},
          {"fallback_fraction", only_if(multiplied, outcome.fallback_fraction)},
          {"algorithm", only_if(multiplied, outcome.algorithm)},
          {"grid", only_if(multiplied, to_string(outcome.grid))},
          {"tile", only_if(multiplied, json(outcome.tile))},
          {"block", only_if(multiplied, {{"m", outcome.block_rows}, {"n", outcome.block_cols}})},
          {"panel", only_if(multiplied, outcome.panel)},
          {"lookahead", only_if(multiplied, outcome.lookahead)},
          {"residence", only_if(multiplied, json(outcome.residence))},
          {"predicted_seconds", only_if(multiplied, outcome.predicted_seconds)},
          {"seconds",
           {{"read", seconds.read},
            {"multiply", seconds.multiply},
            {"verify", seconds.verify},
            {"write", seconds.write}}},
          {"split", only_if(multiplied && settings.command != Command::plan, json(outcome.split))},
          {"tflops", only_if(multiplied, tflops(outcome))},
          {"bytes_received", only_if(multiplied, outcome.bytes_received)},
          {"memory", only_if(multiplied, json(outcome.memory))},
          {"host_memory", only_if(multiplied, json(outcome.host_memory))},
          {"checked", checked},
          {"verified", verdict.verified()},
          {"residual", only_if(checked, verdict.residual)},
          {"tolerance", only_if(checked, verdict.tolerance)},
          {"unchecked_rows", only_if(checked, verdict.unchecked_rows)},
          {"fault", only_if(!verdict.fault.empty(), verdict.fault)},
          {"resumed_fraction", outcome.resumed_fraction}};
}

Json chain_fields(const Settings& settings, const ChainOutcome& chain) {
  Json ops = Json::array();
  for (const ChainFactor& factor : settings.chain().factors) ops.push_back(name(factor.op));
  Json products = Json::array();
  for (const auto& [formula, outcome] : chain.products) {
    const Json all = product_fields(settings, outcome, true);
    Json own = {{"formula", formula}, {"residence", json(outcome.residence)}};
    for (const char* key :
         {"shape", "math", "moduli", "algorithm", "grid", "seconds", "residual", "tolerance"})
      own[key] = all.at(key);
    products.push_back(own);
  }
  return {{"ops", ops},
          {"order", chain.order},
          {"operations", chain.whole.operations},
          {"operations_left_to_right", chain.operations_left_to_right},
          {"products", products},
          {"wide_bound", chain.wide_bound}};
}

/// The first ones take the places of a product's.
Json bench_fields(const Batching& batching, const Record& record, const Outcome& outcome) {
  const auto rate = [](const std::optional<Timing>& timing) {
    return timing ? Json(timing->tflops()) : Json();
  };
  return {{"pages", batching.group ? outcome.pages : batching.pages.value_or(1)},
          {"inner", json(batching.inner)},
          {"rows", json(batching.rows)},
          {"rows_kept", only_if(batching.rows && record.ours, outcome.shape.m)},
          {"reduce", only_if(batching.reduce != Reduction::none, name(batching.reduce))},
          {"tflops", rate(record.ours)},
          {"shared", only_if(batching.shared != Shared::neither, batching.shared == Shared::a ? "a" : "b")},
          {"no_b", batching.no_b},
          {"group", batching.group},
          {"baseline_tflops", rate(record.baseline)},
          {"timing", json(record.ours)},
          {"baseline_timing", json(record.baseline)},
          {"error", only_if(!record.error.empty(), record.error)}};
}

Json json(const Pace& pace) {
  return {{"seconds", pace.seconds}, {"link_use", json(pace.link_use)}, {"efficiency", pace.efficiency}};
}

Json json(const AlgorithmTrial& trial) {
  const Outcome& timed = trial.timed;
  const Verdict verdict = timed.verdict.value_or(Verdict{});
  const Json results = {{"grid", to_string(timed.grid)},
                        {"checksum", trial.checksum},
                        {"checksum_ok", trial.checksum_ok()},
                        {"shape", json(timed.shape)},
                        {"math", timed.math},
                        {"moduli", only_if(timed.moduli > 0, timed.moduli)},
                        {"verified", verdict.verified()},
                        {"fault", only_if(!verdict.fault.empty(), verdict.fault)},
                        {"bytes_received", timed.bytes_received},
                        {"measured", json(trial.measured)},
                        {"predicted", json(trial.predicted)}};
  Json row = {{"algorithm", name(trial.algorithm)}, {"skipped", trial.skipped}};
  for (const auto& field : results.items()) row[field.key()] = only_if(!trial.skipped, field.value());
  return row;
}

Json selftest_fields(const Record& record) {
  Json algorithms = Json::array();
  for (const AlgorithmTrial& trial : record.algorithms) algorithms.push_back(json(trial));
  const WorkerRates rates = record.rates.value_or(WorkerRates{});
  return {{"links", json(record.links)},
          {"rates", only_if(record.rates.has_value(), {{"flops", rates.flops}, {"link", json(rates.link)}})},
          {"known_checksum", known_checksum},
          {"algorithms", algorithms}};
}

Json json(const std::vector<DefaultFigure>& defaults) {
  Json object = Json::object();
  for (const auto& [key, value] : defaults) object[key] = value;
  return object;
}

Json allocation_fields(const Forecast& forecast) {
  const bool feasible = !forecast.plans.empty();
  const Outcome plan = feasible ? forecast.plans.front() : Outcome{};
  return {{"nodes", forecast.description.nodes},
          {"workers", forecast.workers},
          {"error", only_if(!feasible, forecast.error)},
          {"grid", only_if(feasible, to_string(plan.grid))},
          {"math", only_if(feasible, plan.math)},
          {"predicted_seconds", only_if(feasible, plan.predicted_seconds)},
          {"total_seconds", only_if(feasible, sum(plan.seconds))},
          {"efficiency", only_if(feasible, forecast.efficiency(plan))},
          {"node_hours", feasible ? Json(forecast.node_hours()) : Json()},
          {"defaults", only_if(feasible, json(forecast.defaults))},
          {"sbatch", only_if(feasible, forecast.sbatch)}};
}

/// Whether two paths, which need not exist yet, lead to one file.
bool same_file(const fs::path& one, const fs::path& other) {
  std::error_code ignored;
  const auto resolved = [&](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  return fs::equivalent(one, other, ignored) || (!resolved(one).empty() && resolved(one) == resolved(other));
}

/// A file's name may hold colons too, so FILE[:DATASET] is tried at each of them.
bool names_file(const std::string& name, const std::string& file) {
  for (std::size_t end = name.size(); end != 0 && end != std::string::npos; end = name.rfind(':', end - 1)) {
    if (same_file(name.substr(0, end), file)) return true;
  }
  return false;
}

Json whole_report(const Settings& settings, const Description& description, const Record& record) {
  Json report = {{"schema", schema}, {"command", spec_of(settings.command).name}};
  if (record.outcome) {
    report.update(product_fields(settings, *record.outcome, record.error.empty()));
    report["chain"] = record.chain ? chain_fields(settings, *record.chain) : Json();
    if (settings.command == Command::bench)
      report.update(bench_fields(settings.timing.batching, record, *record.outcome));
  }
  if (settings.command == Command::info) report["links"] = json(record.links);
  if (settings.command == Command::selftest) report.update(selftest_fields(record));
  report["seconds"]["total"] = record.total_seconds;
  report.update(Json{{"backend", description.backend},
                     {"transport", description.transport},
                     {"notes", description.notes},
                     {"hardware", hardware(description)},
                     {"versions", json(description.versions)},
                     {"environment", json(description.environment)},
                     {"arguments", settings.arguments},
                     {"options", settings.given}});
  return report;
}

std::string dump(const Json& report, int indent) {
  return report.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace

std::string format_report(const Settings& settings, const Description& description, const Record& record) {
  return dump(whole_report(settings, description, record), settings.command == Command::bench ? -1 : 2);
}

std::string format_report(const Settings& settings, const std::vector<Forecast>& forecasts) {
  const Forecast& forecast = first_feasible(forecasts);
  const Outcome& chosen = forecast.plans.front();
  Json runners_up = Json::array();
  for (const Outcome& plan : std::span(forecast.plans).subspan(1)) {
    runners_up.push_back({{"algorithm", plan.algorithm},
                          {"grid", to_string(plan.grid)},
                          {"residence", json(plan.residence)},
                          {"predicted_seconds", plan.predicted_seconds},
                          {"bytes_received", plan.bytes_received},
                          {"memory", json(plan.memory)}});
  }
  Json allocations = Json::array();
  for (const Forecast& one : forecasts) allocations.push_back(allocation_fields(one));
  Json report =
      whole_report(settings, forecast.description, {.outcome = chosen, .total_seconds = sum(chosen.seconds)});
  report.update(Json{
      {"prediction", true},
      {"workers", forecast.workers},
      {"efficiency", forecast.efficiency(chosen)},
      {"bytes_lower_bound", forecast.lower_bound},
      {"node_host_memory", forecast.node_host_memory},
      {"fewest_nodes",
       {{"device", json(forecast.fewest_nodes_on_devices)}, {"host", json(forecast.fewest_nodes_on_hosts)}}},
      {"peak_tflops", forecast.peak / 1e12},
      {"node_hours", forecast.node_hours()},
      {"defaults", json(forecast.defaults)},
      {"sbatch", forecast.sbatch},
      {"allocations", allocations},
      {"runners_up", runners_up}});
  return dump(report, 2);
}

void check_report_paths(const Settings& settings) {
  for (const auto& [key, path] : {std::pair{"report", settings.report}, {"trace", settings.trace}}) {
    if (path.empty()) continue;
    for (const OptionSpec* option : options_of(settings.command)) {
      const auto given = settings.given.find(std::string(option->key));
      if (!is_path(option->form) || option->key == key || given == settings.given.end()) continue;
      const std::string& file = path;
      if (std::ranges::any_of(given->second, [&](const std::string& text) { return names_file(text, file); }))
        throw bad_input("--{0}: {1} is also the file of {2}; give the {0} a name of its own", key, path,
                        option->label());
    }
    check_writable(fmt::format("--{}", key), path);
  }
}

}  // namespace gridgemm::detail
