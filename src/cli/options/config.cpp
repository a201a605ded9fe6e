#include "cli/options/config.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <set>

#include "cli/options/options.hpp"
#include "cli/options/shipped_machines.hpp"
#include "core/error.hpp"
#include "core/option_values.hpp"

namespace gridgemm::detail {
namespace {

/// The library says what it saw, which for `type = f32` is a bad boolean.
constexpr std::string_view toml_rules =
    "The file must be TOML, saved as UTF-8. Only numbers (512, 0.5, 1e4), true and false stand bare; all "
    "else goes in straight quotes (\"f32\", \"2x4\", \"4 GiB\", \"data/in.h5\"), with / between folders.";

std::string spelled_with_dashes(std::string_view key) {
  std::string dashed = normalized(key);
  std::ranges::replace(dashed, '_', '-');
  return dashed;
}

std::string origin_of(const std::string& file, const toml::key& key) {
  return fmt::format("{}:{}: {}", file, key.source().begin.line, key.str());
}

/// A table is sorted by key, but the fault to report is the first in the file, and a repeat is the later one.
std::vector<std::pair<const toml::key*, const toml::node*>> in_file_order(const toml::table& table) {
  std::vector<std::pair<const toml::key*, const toml::node*>> items;
  for (const auto& [key, node] : table) items.emplace_back(&key, &node);
  std::ranges::stable_sort(items, {}, [](const auto& item) { return item.first->source().begin.line; });
  return items;
}

const OptionSpec* option_named(Command command, const std::string& key) {
  for (const OptionSpec* option : options_of(command)) {
    if (option->key == key && key != config_key) return option;
  }
  throw bad_input("unknown key; see gridgemm {} --help", spec_of(command).name);
}

/// The value as it would be typed after a flag.
std::string text_of(const toml::node& node, Form form) {
  if (const auto* text = node.as_string()) {
    // TOML reads the \n of a path like "data\new.h5" as a line break.
    if (std::ranges::any_of(text->get(), [](char letter) { return letter >= 0 && letter < ' '; }))
      throw bad_input("the text holds a control character; folders are separated by /, not \\");
    return text->get();
  }
  if (is_path(form)) throw bad_input("expected a file name in quotes");
  if (const auto* whole = node.as_integer()) return fmt::format("{}", whole->get());
  if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* truth = node.as_boolean()) return fmt::format("{}", truth->get());
  throw bad_input("expected one value, written as after the flag, such as 512, or \"2x4\" in quotes");
}

/// What the name `typed` in the file `config` stands for.
std::string path_in(const std::filesystem::path& config, const std::string& typed) {
  if (typed.empty()) return typed;
  // A Windows path would pass for one odd file name, and an output would be written under it.
  if (typed.find('\\') != std::string::npos) throw bad_input("folders are separated by /, not \\");
  const std::filesystem::path folder = config.parent_path();
  // Standard input and <(command) have no folder. This goes by name, so that all ranks come to one answer.
  const bool piped = folder == "/dev" || folder == "/dev/fd" || folder == "/proc/self/fd";
  return (piped ? "" : folder) / parse_path(typed);
}

/// The end of the comment or string that starts at `at`.
std::size_t end_of_text(std::string_view text, std::size_t at) {
  const char opening = text[at];
  if (opening == '#') return std::min(text.find('\n', at), text.size());
  const std::string triple(3, opening);
  const std::string_view quotes = text.substr(at, text.substr(at).starts_with(triple) ? 3 : 1);
  for (at += quotes.size(); at < text.size(); at += opening == '"' && text[at] == '\\' ? 2 : 1) {
    // A string of several lines may end with quotes of its own.
    if (text.substr(at).starts_with(quotes))
      return std::min(text.find_first_not_of(opening, at), text.size());
  }
  return text.size();
}

/// toml++ recurses once for each part of a dotted key, with no limit, so this comes before it.
void expect_shallow(std::string_view text, const std::string& file) {
  constexpr int most_levels = 8;
  int brackets = 0;
  int key_parts = 1;
  for (std::size_t at = 0; at < text.size();) {
    const char letter = text[at];
    if (letter == '[' || letter == '{') ++brackets;
    if (letter == ']' || letter == '}') --brackets;
    if (letter == '.') ++key_parts;
    if (letter == '\n' || letter == ',' || letter == '=') key_parts = 1;
    if (std::max(brackets, key_parts) > most_levels) {
      throw bad_input("{}:{}: a key or a value is nested more than {} levels deep, which is the limit\n{}",
                      file, std::ranges::count(text.substr(0, at), '\n') + 1, most_levels, toml_rules);
    }
    at = letter == '#' || letter == '"' || letter == '\'' ? end_of_text(text, at) : at + 1;
  }
}

toml::table parse_toml(const std::string& text, const std::string& file) {
  expect_shallow(text, file);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw bad_input("{}:{}: {}\n{}", file, error.source().begin.line, error.description(), toml_rules);
  }
}

}  // namespace

std::vector<Entry> parse_entries(const std::string& text, const std::string& file) {
  std::vector<Entry> entries;
  const auto add = [&](std::string_view table, const toml::key& key, const toml::node& node) {
    const std::string origin = origin_of(file, key);
    const std::string value = at_origin(origin, [&] { return text_of(node, Form::value); });
    entries.push_back({spelled_with_dashes(table), spelled_with_dashes(key), value, origin});
  };
  const toml::table root = parse_toml(text, file);
  for (const auto& [key, node] : in_file_order(root)) {
    if (!node->is_table()) {
      add("", *key, *node);
      continue;
    }
    for (const auto& [inner_key, inner_node] : in_file_order(*node->as_table()))
      add(*key, *inner_key, *inner_node);
  }
  return entries;
}

std::vector<Assignment> parse_config(const std::string& text, const std::filesystem::path& path,
                                     Command command) {
  std::vector<Assignment> assignments;
  std::set<const OptionSpec*> seen;
  const auto add = [&](const toml::key& key, const toml::node& node, const std::string& origin) {
    if (node.is_table()) throw bad_input("a config has no [tables]; its keys all stand at the top");
    const OptionSpec* option = option_named(command, spelled_with_dashes(key));
    if (!seen.insert(option).second) throw bad_input("the key is also given in another spelling");

    const auto assign = [&](const toml::node& value) {
      const std::string typed = text_of(value, option->form);
      const std::string meant = is_path(option->form) ? path_in(path, typed) : typed;
      const bool shipped = option->key == "machine" && means_shipped_machine(typed, meant);
      assignments.push_back({option, shipped ? typed : meant, origin});
    };
    const toml::array* array = node.as_array();
    if (array == nullptr || !is_list(option->form)) return assign(node);
    if (array->empty()) throw bad_input("the list is empty");
    for (const toml::node& element : *array) assign(element);
  };
  const toml::table table = parse_toml(text, path.string());
  for (const auto& item : in_file_order(table)) {
    const std::string origin = origin_of(path.string(), *item.first);
    at_origin(origin, [&] { add(*item.first, *item.second, origin); });
  }
  return assignments;
}

}  // namespace gridgemm::detail
