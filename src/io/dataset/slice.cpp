#include "io/dataset/slice.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/error.hpp"

namespace gridgemm::detail::io {
namespace {

/// What stands between two commas.
struct Subscript {
  enum class Kind { range, integer, ellipsis };
  Kind kind = Kind::range;
  std::optional<Index> start;
  std::optional<Index> stop;
  Index step = 1;
};

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t from = 0, to = 0; to != std::string_view::npos; from = to + 1) {
    to = text.find(separator, from);
    parts.push_back(trimmed(text.substr(from, to - from)));
  }
  return parts;
}

/// As Python reads it, with underscores. One that is beyond every extent is clamped, so that sums of two fit.
std::optional<Index> parse_integer(std::string_view text) {
  if (text.empty()) return std::nullopt;
  const bool negative = text.starts_with('-');
  std::string digits(trimmed(text.substr(negative || text.starts_with('+') ? 1 : 0)));
  if (!digits.starts_with('_') && !digits.ends_with('_')) std::erase(digits, '_');
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string::npos) {
    throw bad_input("'{:.80}' is not an integer; a slice is made of integers, start:stop:step and '...'",
                    text);
  }
  constexpr Index beyond = Index{1} << 60;
  Index value = beyond;  // as it stays if the digits overflow
  std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return (negative ? -1 : 1) * std::min(value, beyond);
}

Subscript parse_subscript(std::string_view text) {
  if (text == "...") return {.kind = Subscript::Kind::ellipsis};
  if (text.empty()) throw bad_input("the slice has an empty index; write ':' for a whole axis");
  const auto parts = split(text, ':');
  if (parts.size() == 1) return {.kind = Subscript::Kind::integer, .start = parse_integer(text)};
  if (parts.size() > 3) throw bad_input("'{:.80}' has more parts than start:stop:step", text);
  const Index step = parse_integer(parts.size() == 3 ? parts[2] : "").value_or(1);
  if (step == 0) throw bad_input("the step of a slice cannot be zero");
  return {.start = parse_integer(parts[0]), .stop = parse_integer(parts[1]), .step = step};
}

std::vector<Subscript> parse_subscripts(std::string_view text) {
  text = text.substr(1, text.size() - 2);
  if (text.find_first_of("[(") != std::string_view::npos)
    throw bad_input("a slice cannot list indices; use start:stop:step, or --rows for a mask of rows");
  auto parts = split(text, ',');
  if (parts.size() > 1 && parts.back().empty()) parts.pop_back();
  std::vector<Subscript> subscripts(parts.size());
  std::ranges::transform(parts, subscripts.begin(), parse_subscript);
  if (std::ranges::count(subscripts, Subscript::Kind::ellipsis, &Subscript::kind) > 1)
    throw bad_input("a slice can have only one '...'");
  return subscripts;
}

/// Python's slice.indices().
Range resolve_range(const Subscript& range, Index extent) {
  const bool backward = range.step < 0;
  const Index low = backward ? -1 : 0;
  const Index high = low + extent;
  const auto bound = [&](std::optional<Index> given, Index omitted) {
    return given ? std::clamp(*given < 0 ? *given + extent : *given, low, high) : omitted;
  };
  const Index start = bound(range.start, backward ? high : low);
  const Index stop = bound(range.stop, backward ? low : high);
  const Index count =
      ceil_div(std::max<Index>(backward ? start - stop : stop - start, 0), std::abs(range.step));
  return {count == 0 ? 0 : start, count, count > 1 ? range.step : 1};
}

}  // namespace

std::vector<Range> whole_ranges(const Extents& shape) {
  std::vector<Range> ranges(shape.size());
  std::ranges::transform(shape, ranges.begin(), [](Index extent) { return Range{0, extent}; });
  return ranges;
}

std::vector<Range> parse_slice(const std::string& text, const Extents& shape) {
  const auto subscripts = parse_subscripts(text);
  const std::size_t given =
      subscripts.size() - std::ranges::count(subscripts, Subscript::Kind::ellipsis, &Subscript::kind);
  if (given > shape.size())
    throw bad_input("the slice has too many indices, {}, for {}", given, format_extents(shape));

  std::vector<Range> ranges = whole_ranges(shape);
  std::size_t axis = 0;
  for (const Subscript& subscript : subscripts) {
    if (subscript.kind == Subscript::Kind::ellipsis) {
      axis += shape.size() - given;
      continue;
    }
    const Index extent = shape[axis];
    if (subscript.kind == Subscript::Kind::range) {
      ranges[axis++] = resolve_range(subscript, extent);
      continue;
    }
    const Index index = subscript.start.value();
    if (index < -extent || index >= extent) {
      throw bad_input("the index {} is out of bounds for axis {} of {}; indices count from 0", index, axis,
                      format_extents(shape));
    }
    ranges[axis++] = {index < 0 ? index + extent : index, 1, 1, true};
  }
  return ranges;
}

bool is_slice(const std::string& text) {
  try {
    return !parse_subscripts(text).empty();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace gridgemm::detail::io
