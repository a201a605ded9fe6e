#include "app/config.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <set>

#include "app/options.hpp"
#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

std::string spelled_with_dashes(std::string_view key) {
  std::string dashed(key);
  std::ranges::replace(dashed, '_', '-');
  return dashed;
}

std::string origin_of(const std::string& file, const toml::key& key) {
  return fmt::format("{}:{}: {}", file, key.source().begin.line, key.str());
}

const OptionSpec* find_option(Command command, const std::string& key) {
  for (const OptionSpec* option : options_of(command)) {
    if (option->key == key && key != config_key) return option;
  }
  return nullptr;
}

/// The value as it would be typed after a flag.
std::string text_of(const toml::node& node, Form form, const std::string& origin) {
  if (const auto* text = node.as_string()) {
    // TOML reads the \n of a path like "data\new.h5" as a line break.
    if (std::ranges::any_of(text->get(), [](char letter) { return letter >= 0 && letter < ' '; })) {
      throw bad_input("{}: the text holds a control character; write a backslash as \\\\", origin);
    }
    return text->get();
  }
  if (form == Form::path) throw bad_input("{}: expected a file name in quotes", origin);
  if (const auto* whole = node.as_integer()) return fmt::format("{}", whole->get());
  if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* truth = node.as_boolean()) return fmt::format("{}", truth->get());
  throw bad_input("{}: expected one value, written as after the flag, such as 512 or \"2x4\"", origin);
}

toml::table parse_toml(const std::string& text, const std::string& file) {
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw bad_input("{}:{}: {} (a config is TOML in UTF-8: key = 512, or key = \"text\")", file,
                    error.source().begin.line, error.description());
  }
}

}  // namespace

std::vector<Entry> parse_entries(const std::string& text, const std::string& file) {
  std::vector<Entry> entries;
  const auto add = [&](std::string_view table, const toml::key& key, const toml::node& node) {
    const std::string origin = origin_of(file, key);
    entries.push_back(
        {spelled_with_dashes(table), spelled_with_dashes(key), text_of(node, Form::value, origin), origin});
  };
  const toml::table root = parse_toml(text, file);
  for (const auto& [key, node] : root) {
    if (!node.is_table()) {
      add("", key, node);
      continue;
    }
    for (const auto& [inner_key, inner_node] : *node.as_table()) add(key, inner_key, inner_node);
  }
  return entries;
}

std::vector<Assignment> parse_config(const std::string& text, const std::filesystem::path& path,
                                     Command command) {
  std::vector<Assignment> assignments;
  std::set<const OptionSpec*> seen;
  const toml::table table = parse_toml(text, path.string());
  for (const auto& [key, node] : table) {
    const std::string origin = origin_of(path.string(), key);
    const OptionSpec* option = find_option(command, spelled_with_dashes(key));
    if (option == nullptr) {
      throw bad_input("{}: unknown key; see gridgemm {} --help", origin, spec_of(command).name);
    }
    if (!seen.insert(option).second) throw bad_input("{}: the key is also given in another spelling", origin);

    std::vector<const toml::node*> values{&node};
    if (const auto* array = node.as_array(); array != nullptr && option->form == Form::list) {
      if (array->empty()) throw bad_input("{}: the list is empty", origin);
      values.clear();
      for (const toml::node& element : *array) values.push_back(&element);
    }
    for (const toml::node* value : values) {
      std::string typed = text_of(*value, option->form, origin);
      if (option->form == Form::path && !typed.empty()) typed = path.parent_path() / typed;
      assignments.push_back({option, typed, origin});
    }
  }
  return assignments;
}

}  // namespace gridgemm::detail
