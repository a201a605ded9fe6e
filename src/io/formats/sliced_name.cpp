#include "io/formats/sliced_name.hpp"

#include "io/dataset/slice.hpp"
#include "io/formats/lookup.hpp"

namespace gridgemm::detail::io {
namespace {

/// The bracket that the name's last character closes; npos if there is none, or nothing before it.
std::size_t opening_bracket(const std::string& name) {
  if (!name.ends_with(']')) return std::string::npos;
  int depth = 0;
  for (std::size_t at = name.size() - 1; at > 0 && name[at] != '/'; --at) {
    depth += int(name[at] == ']') - int(name[at] == '[');
    if (depth == 0) return at;
  }
  return std::string::npos;
}

/// Whether there is a file, or an object or a link in one, of that very name.
bool is_taken(const std::string& typed) {
  const MatrixName name = split_name(typed);
  std::error_code absent;
  if (name.dataset.empty()) return fs::exists(fs::symlink_status(name.file, absent));
  bool taken = false;
  about_input(name.text(), [&] {
    std::optional<Lookup> lookup;
    try {
      lookup.emplace(name.file, Reading{});
    } catch (const Error& error) {
      if (error.cause() == Cause::disk) throw;
      return;  // whoever needs the file says what is wrong with it
    }
    taken = lookup->has(name.dataset);
  });
  return taken;
}

}  // namespace

SlicedName split_input_name(const std::string& name) {
  const std::size_t bracket = opening_bracket(name);
  if (bracket == std::string::npos || is_taken(name)) return {split_name(name), ""};
  return {split_name(name.substr(0, bracket)), name.substr(bracket)};
}

void refuse_sliced_output(const std::string& name) {
  const std::size_t bracket = opening_bracket(name);
  if (bracket == std::string::npos) return;
  const std::string whole = name.substr(0, bracket);
  const std::string slice = name.substr(bracket);
  if (!is_slice(slice) || is_taken(name)) return;
  const bool only_integers = slice.find_first_of(":.") == std::string::npos;
  const bool names_a_file = split_name(whole).dataset.empty() && fs::path(whole).has_extension();
  if (only_integers && !names_a_file && !is_taken(whole)) return;
  throw bad_input(
      "{}: an output cannot be a slice, as it is written whole; slice the inputs, and leave out {}",
      printable(name), slice);
}

}  // namespace gridgemm::detail::io
