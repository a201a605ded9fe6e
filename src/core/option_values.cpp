#include "core/option_values.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <optional>

#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

constexpr Index most_elements = Index{1} << 56;
constexpr Index most_extent = Index{1} << 40;
constexpr Index most_workers = Index{1} << 20;
constexpr Index most_sweep_sizes = 1000;
/// SLURM takes a size with no unit for MiB, and we for bytes. From here on, no node has that many MiB.
constexpr double least_bare_bytes = 1e6;
constexpr auto npos = std::string_view::npos;

std::string_view trimmed(std::string_view text) {
  const auto first = text.find_first_not_of(" \t");
  return first == npos ? "" : text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// An underscore may stand between two digits, as in TOML.
std::string ungrouped(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool between_digits =
        i > 0 && i + 1 < text.size() && is_digit(text[i - 1]) && is_digit(text[i + 1]);
    if (text[i] != '_' || !between_digits) plain += text[i];
  }
  return plain;
}

/// All of `text` as one finite number.
template <class T>
std::optional<T> number(std::string_view typed) {
  const std::string plain = ungrouped(trimmed(typed));
  std::string_view text = plain;
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::optional<Index> integer(std::string_view text, Index least, Index most) {
  auto value = number<Index>(text);
  if (!value && text.find_first_of("eE") != npos) {  // not "1.000", which some would mean as a thousand
    const auto real = number<double>(text);
    if (real && std::abs(*real) < 0x1p53 && *real == std::trunc(*real)) value = Index(*real);
  }
  return value && *value >= least && *value <= most ? value : std::nullopt;
}

/// The integers between separators; none at all if one of them is bad.
std::vector<Index> integers(std::string_view text, char separator, Index least, Index most) {
  std::vector<Index> values;
  for (std::size_t from = 0; from <= text.size();) {
    const auto to = std::min(text.find(separator, from), text.size());
    const auto value = integer(text.substr(from, to - from), least, most);
    if (!value) return {};
    values.push_back(*value);
    from = to + 1;
  }
  return values;
}

/// The integers of "2x4", whose x may also be a multiplication sign.
std::vector<Index> sides_of(std::string_view text, Index most) {
  constexpr std::string_view times = "\u00d7";
  std::string plain = normalized(text);
  for (auto at = plain.find(times); at != npos; at = plain.find(times, at))
    plain.replace(at, times.size(), 1, 'x');
  return integers(plain, 'x', 1, most);
}

Shape addressable(const Shape& shape, std::string_view text) {
  const auto [m, n, k] = shape;
  if (m > most_elements / n || m > most_elements / k || k > most_elements / n) {
    throw bad_input("'{}' is too large: a matrix may have 2^56 elements at most", text);
  }
  return shape;
}

/// What stands before an "i": an optional real part, then a coefficient that may be only a sign.
std::optional<Scalar> complex_number(std::string_view text) {
  auto sign = text.find_last_of("+-");
  if (sign != npos && sign > 0 && text[sign - 1] == 'e') sign = text.find_last_of("+-", sign - 1);
  const auto head = sign == npos ? "" : trimmed(text.substr(0, sign));
  const auto tail = trimmed(sign == npos ? text : text.substr(sign + 1));
  const auto real = head.empty() ? 0.0 : number<double>(head);
  const auto imaginary = tail.empty() ? 1.0 : number<double>(tail);
  if (!real || !imaginary) return std::nullopt;
  return Scalar(*real, sign != npos && text[sign] == '-' ? -*imaginary : *imaginary);
}

/// A number, and the word after it as it was typed.
struct Quantity {
  std::optional<double> count;
  std::string_view unit;

  explicit Quantity(std::string_view text) {
    const auto split = text.find_last_of("0123456789.") + 1;
    count = number<double>(text.substr(0, split));
    unit = trimmed(text.substr(split));
  }

  /// Its value, if the unit is k, M, G, T, P or nothing, and then one of `names`; otherwise 0. The prefix is
  /// a power of 1000, unless an i or nothing follows it.
  [[nodiscard]] double in(std::initializer_list<std::string_view> names) const {
    const std::string word = normalized(unit);
    const auto power = word.empty() ? 0 : std::string_view("kmgtp").find(word.front()) + 1;
    std::string_view rest = std::string_view(word).substr(power > 0 ? 1 : 0);
    const bool infix = power > 0 && rest.starts_with('i');
    rest.remove_prefix(infix ? 1 : 0);
    if (!count || std::ranges::count(names, rest) == 0) return 0;
    return *count * std::pow(infix || rest.empty() ? 1024.0 : 1000.0, double(power));
  }
};

}  // namespace

std::string normalized(std::string_view text) {
  std::string lower(trimmed(text));
  for (char& letter : lower) letter = char(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

Index parse_integer(std::string_view text, Index least, Index most) {
  if (const auto value = integer(text, least, most)) return *value;
  throw bad_input("'{}' is not a whole number from {} to {}", text, least, most);
}

double parse_real(std::string_view text, double least, double most) {
  if (const auto value = number<double>(text); value && *value >= least && *value <= most) return *value;
  throw bad_input("'{}' is not a number from {} to {}", text, least, most);
}

Scalar parse_scalar(std::string_view text) {
  std::string body = normalized(text);
  if (body.starts_with('(') && body.ends_with(')')) body = normalized(body.substr(1, body.size() - 2));
  if (body.ends_with('i') || body.ends_with('j')) {
    body.pop_back();
    if (const auto value = complex_number(body)) return *value;
  } else if (const auto value = number<double>(body)) {
    return *value;
  }
  throw bad_input("'{}' is not a finite number such as 2, -0.5, 1e-3 or 1+2i", text);
}

Index parse_bytes(std::string_view text) {
  const Quantity quantity(text);
  const double bytes = quantity.in({"", "b"});
  if (bytes < 1) throw bad_input("'{}' is not a positive size such as 512MiB, 4G or 4GB", text);
  if (quantity.unit.empty() && bytes < least_bare_bytes) {
    throw bad_input("'{0}' needs its unit: {0}G for GiB, {0}M for MiB, or {0}B for bytes", trimmed(text));
  }
  if (bytes > 0x1p60) throw bad_input("'{}' is too large: a size may be 1024 PiB at most", text);
  return std::llround(bytes);
}

double parse_flop_rate(std::string_view text) {
  const double rate = Quantity(text).in({"flop/s", "flops", "flops/s"});
  if (rate >= 1 && rate < 1e24) return rate;
  throw bad_input("'{}' is not a rate with its unit, such as 57 TFLOP/s or 400 GFLOP/s", text);
}

double parse_bandwidth(std::string_view text) {
  const Quantity quantity(text);
  const bool bytes = quantity.unit.find('B') != npos && normalized(quantity.unit).find("bit") == npos;
  const bool unclear = quantity.unit == normalized(quantity.unit) && quantity.unit.find("bit") == npos;
  const double rate = quantity.in({"b/s", "bps", "bit/s"}) / (bytes ? 1 : 8);
  if (!unclear && rate >= 1 && rate < 1e24) return rate;
  throw bad_input("'{}' is not a bandwidth such as 50 GB/s in bytes, or 400 Gb/s in bits", text);
}

double parse_duration(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 6> units{
      {{"s", 1}, {"ms", 1e-3}, {"us", 1e-6}, {"\u00b5s", 1e-6}, {"\u03bcs", 1e-6}, {"ns", 1e-9}}};
  const Quantity quantity(text);
  const double count = quantity.count.value_or(-1);
  for (const auto& [unit, seconds] : units) {
    if (unit == normalized(quantity.unit) && count >= 0 && count * seconds <= 3600) return count * seconds;
  }
  throw bad_input("'{}' is not a time with its unit, such as 10 us or 0.5 ms", text);
}

std::size_t parse_word(std::string_view text, std::span<const char* const> words) {
  const auto found = std::ranges::find(words, normalized(text));
  if (found == words.end()) throw bad_input("'{}' is not one of {}", text, fmt::join(words, ", "));
  return found - words.begin();
}

bool parse_bool(std::string_view text) {
  return parse_word(text, std::array{"true", "false", "yes", "no", "on", "off", "1", "0"}) % 2 == 0;
}

std::string parse_path(std::string_view text) {
  if (!text.starts_with("~/")) return std::string(text);
  const char* home = std::getenv("HOME");
  if (home == nullptr || *home == '\0') throw bad_input("'{}' starts with ~, but HOME is not set", text);
  return fmt::format("{}{}", home, text.substr(1));
}

std::vector<int> parse_devices(std::string_view text) {
  const auto values = integers(text, ',', 0, most_workers);
  if (values.empty()) throw bad_input("'{}' is not a list of device numbers such as 0,1", text);
  return {values.begin(), values.end()};
}

std::vector<int> parse_counts(std::string_view text) {
  const auto values = integers(text, ',', 1, most_workers);
  if (values.empty())
    throw bad_input("'{}' is not a count or a list such as 1,2,4, each from 1 to {}", text, most_workers);
  return {values.begin(), values.end()};
}

GridShape parse_grid(std::string_view text) {
  auto sides = sides_of(text, most_workers);
  if (sides.size() == 2) sides.push_back(1);
  if (sides.size() != 3) throw bad_input("'{}' is not PxQ or PxQxL, each from 1 to {}", text, most_workers);
  return {int(sides[0]), int(sides[1]), int(sides[2])};
}

std::vector<Index> parse_extents(std::string_view text) {
  auto sides = sides_of(text, most_extent);
  if (sides.empty() || sides.size() > 3)
    throw bad_input("'{}' is not N, MxN or PAGESxMxN, each from 1 to 2^40", text);
  Index elements = 1;
  for (const Index side : sides) elements *= addressable({elements, side, 1}, text).n;
  return sides;
}

Shape parse_shape(std::string_view text) {
  const auto sides = sides_of(text, most_extent);
  if (sides.size() != 3) throw bad_input("'{}' is not MxNxK, each from 1 to 2^40", text);
  return addressable({sides[0], sides[1], sides[2]}, text);
}

std::vector<Shape> parse_sweep(std::string_view text) {
  auto parts = integers(text, ':', 1, most_extent);
  if (parts.size() == 1) parts = {parts[0], parts[0], 1};
  if (parts.size() != 3) throw bad_input("'{}' is not N or START:STOP:STEP, each from 1 to 2^40", text);
  const Index start = parts[0];
  const Index stop = parts[1];
  const Index step = parts[2];
  if (stop < start) throw bad_input("'{}' stops before it starts: the order is START:STOP:STEP", text);
  if (const Index count = (stop - start) / step + 1; count > most_sweep_sizes) {
    throw bad_input("'{}' has {} sizes, and a sweep may have {}: take a larger STEP", text, count,
                    most_sweep_sizes);
  }
  std::vector<Shape> shapes;
  for (Index n = start; n <= stop; n += step) shapes.push_back(addressable({n, n, n}, text));
  return shapes;
}

std::string to_string(const Shape& shape) { return fmt::format("{}x{}x{}", shape.m, shape.n, shape.k); }

}  // namespace gridgemm::detail
