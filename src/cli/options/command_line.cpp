#include "cli/options/command_line.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/options/options.hpp"
#include "core/error.hpp"
#include "core/option_values.hpp"
#include "core/text.hpp"

namespace gridgemm::detail {
namespace {

constexpr const char* overview =
    R"(A matrix is a dataset in an HDF5 file, named FILE[:DATASET], or a .npy file.
An input may end in a NumPy slice, as in 'in.h5:A[1000:2000,:]'.

Examples:
  gridgemm generate in.h5:/A --shape 4096x4096 --seed 1
  gridgemm generate in.h5:/B --shape 4096x4096 --seed 2
  mpirun -np 4 gridgemm multiply in.h5:/A in.h5:/B -o out.h5:/C
  gridgemm multiply --help

Exit status: 0 done, 2 bad usage or input, 3 the check failed, 75 stopped with progress saved,
1 anything else.)";

/// CLI11 is told of no required option and no type, since a config file may supply the value. So the usage
/// line and the placeholders come from our own declarations.
class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() { column_width(30); }

  std::string make_usage(const CLI::App* app, std::string name) const override {
    std::string_view usage = "COMMAND";
    for (const CommandSpec& spec : command_specs()) {
      if (spec.name == app->get_name()) usage = spec.usage;
    }
    return fmt::format("\nUsage: {} {}{}[OPTIONS]\n", name, usage, usage.empty() ? "" : " ");
  }

  /// gridgemm-study reads these lines, and CLI11's own layout of them changed in its version 2.5.
  std::string make_option(const CLI::Option* option, bool positional) const override {
    std::string name = "  " + make_option_name(option, positional);
    if (!positional) name += " " + option->get_type_name();
    if (name.size() >= get_column_width()) name += "\n" + std::string(get_column_width(), ' ');
    return fmt::format("{:{}}{}\n", name, get_column_width(), option->get_description());
  }
};

void declare(CLI::App& parser, const OptionSpec& spec) {
  const std::string names =
      fmt::format("{}{}{}", spec.short_flag, spec.short_flag.empty() ? "" : ",", spec.label());
  const std::string help(spec.help);
  if (spec.form == Form::toggle) {
    parser.add_flag(names, help)->group(std::string(spec.subject));
    return;
  }
  CLI::Option* option = parser.add_option(names, CLI::callback_t{}, help);
  option->type_name(std::string(spec.placeholder));
  if (spec.form == Form::paths)
    option->allow_extra_args()->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (spec.need != Need::positional)
    option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)->group(std::string(spec.subject));
}

void collect(const CLI::App& parser, CommandLine& line) {
  for (const OptionSpec* spec : options_of(line.command)) {
    for (const std::string& typed : parser.get_option(spec->label())->results()) {
      if (typed.starts_with("--") && spec->need != Need::positional) {
        throw bad_input("{} needs a value, but {} follows it", spec->label(), typed);
      }
      const std::string text = is_path(spec->form) ? parse_path(typed) : typed;
      if (spec->form == Form::counts)
        std::erase_if(line.flags, [&](const Assignment& earlier) { return earlier.option == spec; });
      line.flags.push_back({spec, text, spec->label()});
      if (spec->key == config_key) line.config = text;
    }
  }
}

void parse(CLI::App& app, CommandLine& line) {
  app.parse(std::vector(line.arguments.rbegin(), line.arguments.rend() - 1));
  const std::vector<std::string> extras = app.remaining(true);
  std::vector<std::string_view> names;
  for (const CommandSpec& spec : command_specs()) {
    names.push_back(spec.name);
    const CLI::App* parser = app.get_subcommand(std::string(spec.name));
    if (!parser->parsed()) continue;
    for (const std::string& extra : extras) {
      if (extra == "--") continue;
      const bool like_file =
          extra.starts_with('-') && !extra.starts_with("--") && extra.find('.') != std::string::npos;
      throw bad_input("{0} does not take '{1}'; {2}see gridgemm {0} --help", spec.name, extra,
                      like_file ? "put ./ before a name that starts with a dash, or " : "");
    }
    collect(*parser, line);
    return;
  }
  throw bad_input(
      "{}: choose from {}; see gridgemm --help",
      extras.empty() ? "a command is needed" : fmt::format("'{}' is not a command", extras.front()),
      fmt::join(names, ", "));
}

}  // namespace

CommandLine parse_command_line(const std::vector<std::string>& arguments) {
  CommandLine line{.arguments = arguments};
  CLI::App app("Multiplies matrices on any number of GPUs and nodes", "gridgemm");
  app.formatter(std::make_shared<HelpFormatter>());
  app.allow_extras()->require_subcommand(0, 1);
  app.set_help_flag("-h,--help", "Show this help");
  app.set_version_flag("--version", fmt::format("gridgemm {}\n", version()))->description("Show the version");
  for (const CommandSpec& spec : command_specs()) {
    CLI::App* parser = app.add_subcommand(std::string(spec.name), std::string(spec.help));
    parser->preparse_callback([&](std::size_t /*arguments*/) { line.command = spec.command; });
    parser->group("Commands");
    for (const OptionSpec* option : options_of(spec.command)) declare(*parser, *option);
  }

  try {
    parse(app, line);
  } catch (const CLI::CallForHelp&) {
    // These are not CLI11's footers, whose lines it fills from version 2.5 on.
    line.answer = app.get_subcommands().empty()
                      ? fmt::format("{}{}\n", app.help(), overview)
                      : fmt::format("{}Examples:\n{}\n", app.help(), spec_of(line.command).examples);
  } catch (const CLI::CallForVersion& answer) {
    line.answer = answer.what();
  } catch (const std::runtime_error& error) {  // CLI11's or ours
    line.error = error.what();
  }
  return line;
}

}  // namespace gridgemm::detail
