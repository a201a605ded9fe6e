#include "cli/options/settings.hpp"

#include <algorithm>
#include <utility>

#include "cli/options/options.hpp"
#include "core/error.hpp"
#include "core/scalar.hpp"

namespace gridgemm::detail {
namespace {

void assign(Settings& settings, const Assignment& assignment) {
  const OptionSpec* option = assignment.option;
  const std::string& text = assignment.text;
  at_origin(assignment.origin, [&] {
    if (is_path(option->form) && text.empty()) throw bad_input("the name is empty");
    option->set(settings, text);
  });
  auto& texts = settings.given[std::string(option->key)];
  if (!is_list(option->form)) texts.clear();
  texts.push_back(text);
}

/// In `verify A RESULT --inner W`, the second name is not B.
void take_b_for_result(Settings& settings, const std::vector<Assignment>& flags) {
  FileProduct& product = settings.product;
  if (settings.command != Command::verify || product.inner.empty() || !product.result.empty()) return;
  if (std::ranges::none_of(flags, [](const Assignment& flag) { return flag.option->key == "b"; })) return;
  product.result = std::exchange(product.b, "");
  settings.given["result"] = {product.result};
  settings.given.erase("b");
}

/// In `verify A B C RESULT`, the third name is not the result.
void take_last_for_result(Settings& settings, const std::vector<Assignment>& flags) {
  if (settings.command != Command::verify) return;
  if (std::ranges::none_of(flags, [](const Assignment& flag) { return flag.option->key == "more"; })) return;
  std::vector<std::string>& more = settings.more;
  more.insert(more.begin(), std::exchange(settings.product.result, more.back()));
  more.pop_back();
  settings.given["result"] = {settings.product.result};
  settings.given["more"] = more;
}

void apply_ops(Settings& settings) {
  if (settings.ops.empty()) return;
  if (settings.given.contains("op-a") || settings.given.contains("op-b"))
    throw bad_input("--ops cannot go with --op-a or --op-b; it has an entry for each factor");
  const std::size_t factors = (settings.product.b.empty() ? 1 : 2) + settings.more.size();
  if (settings.ops.size() != factors)
    throw bad_input("--ops needs one entry for each of the {} factors, and has {}", factors,
                    settings.ops.size());
  settings.product.op_a = settings.ops[0];
  if (factors > 1) settings.product.op_b = settings.ops[1];
}

void check_batching(const Settings& settings) {
  const Batching& batching = settings.timing.batching;
  if (!batching.any()) return;
  for (const char* key : {"grid", "tile", "algorithm", "lookahead", "moduli"}) {
    if (settings.given.contains(key))
      throw bad_input("--{} cannot go with --pages, --group, --gram, --inner, --rows or --reduce", key);
  }
  if (!batching.plain() && settings.product.choices.math == Math::reproducible)
    throw bad_input("--math reproducible cannot go with --group, --inner, --rows or --reduce");
  const Op op_a = settings.product.op_a;
  const Op op_b = settings.product.op_b;
  if (batching.shared != Shared::neither && !batching.pages) throw bad_input("--shared needs --pages");
  if (batching.no_b && !batching.inner) throw bad_input("--no-b needs --inner; 1 keeps every column");
  if (batching.no_b && (batching.gram || batching.shared == Shared::b || op_b != Op::n))
    throw bad_input("--no-b cannot go with --gram, --shared b or --op-b");
  if (batching.gram && batching.shared != Shared::neither) throw bad_input("--gram cannot go with --shared");
  if (batching.gram && (op_a == Op::n) == (op_b == Op::n))
    throw bad_input("--gram needs t or c for just one of --op-a and --op-b");
}

/// plan takes files or a shape, and nodes or workers.
void check_plan(const Settings& settings) {
  const std::string usage = fmt::format("Usage: gridgemm plan {}", spec_of(Command::plan).usage);
  const FileProduct& product = settings.product;
  const PlanRequest& plan = settings.plan;
  const bool on_files = !product.a.empty() || !product.b.empty();
  if (on_files && !settings.shapes.empty())
    throw bad_input("--shape cannot go with files, which have theirs");
  if (!on_files && settings.shapes.empty()) throw bad_input("--shape is missing, or else A and B. {}", usage);
  if (on_files && (product.a.empty() || product.b.empty()))
    throw bad_input("{} is missing. {}", product.a.empty() ? "A" : "B", usage);
  if (plan.workers.empty() && plan.nodes.empty())
    throw bad_input("--nodes or --workers is missing. {}", usage);
  if (!plan.workers.empty() && !plan.nodes.empty())
    throw bad_input("--nodes cannot go with --workers; --workers-per-node relates them");
  if (!on_files && (product.column_major || product.row_major))
    throw bad_input("--column-major and --row-major need files, and cannot go with --shape");
  if (!plan.gram) return;
  if (on_files) throw bad_input("--gram goes with --shape; with files, name one dataset as both A and B");
  if ((product.op_a == Op::n) == (product.op_b == Op::n))
    throw bad_input("--gram needs t or c for just one of --op-a and --op-b");
  if (settings.shapes.back().m != settings.shapes.back().n) throw bad_input("--gram needs m = n");
}

void check_complete(const Settings& settings) {
  const CommandSpec& command = spec_of(settings.command);
  if (settings.command == Command::plan) check_plan(settings);
  for (const OptionSpec* option : options_of(settings.command)) {
    if (settings.command == Command::plan) break;  // none of its options is always needed
    if (option->need == Need::optional || settings.given.contains(std::string(option->key))) continue;
    if (option->key == "more" || (option->key == "b" && !settings.product.inner.empty())) continue;
    throw bad_input("{} is missing. Usage: gridgemm {} {}", option->label(), command.name, command.usage);
  }
  if (settings.command == Command::bench && settings.shapes.empty()) {
    throw bad_input("there is nothing to time. Usage: gridgemm {} {}", command.name, command.usage);
  }
  check_batching(settings);
  const FileProduct& product = settings.product;
  if (product.c.empty() && product.beta != Scalar{}) {
    throw bad_input(
        "--beta {} has no matrix to scale: name it with --c FILE[:DATASET], which may be the output",
        to_string(product.beta));
  }
  if (!product.c.empty() && !settings.given.contains("beta")) {
    throw bad_input("--c needs --beta: give --beta 1 to add {} to the product", product.c);
  }
}

}  // namespace

FileChain Settings::chain() const {
  FileChain whole{{{product.a, product.op_a}, {product.b, product.op_b}}, product};
  for (const std::string& factor : more) {
    const Op op = ops.empty() ? Op::n : ops.at(whole.factors.size());
    whole.factors.push_back({factor, op});
  }
  return whole;
}

RandomFile Settings::random_file() const {
  return {.name = product.result,
          .extents = extents,
          .type = product.type.value_or(Type::f64),
          .seed = seed,
          .choices = product.choices,
          .overwrite = product.overwrite,
          .column_major = product.column_major,
          .compress = product.compress};
}

Benchmark Settings::benchmark(const Shape& shape) const {
  Benchmark row = timing;
  row.shape = shape;
  row.type = product.type.value_or(Type::f64);
  row.op_a = product.op_a;
  row.op_b = product.op_b;
  row.choices = product.choices;
  row.seed = seed;
  if (row.batching.group) row.members = shapes;
  return row;
}

Settings make_settings(Command command, const std::vector<Assignment>& config,
                       const std::vector<Assignment>& flags) {
  Settings settings{.command = command};
  Settings overridden;  // a bad value is an error even where a flag hides it
  for (const Assignment& line : config) {
    const bool hidden = std::ranges::any_of(flags, [&](const Assignment& flag) {
      return flag.option == line.option || flag.option->also_replaces == line.option->key;
    });
    assign(hidden ? overridden : settings, line);
  }
  for (const Assignment& flag : flags) assign(settings, flag);
  take_b_for_result(settings, flags);
  take_last_for_result(settings, flags);
  check_complete(settings);
  apply_ops(settings);
  return settings;
}

}  // namespace gridgemm::detail
