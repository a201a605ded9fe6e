#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/scalar.hpp"

// Option values as people type them. Letter case and spaces around a number do not matter. Anything else is
// bad input, whose message quotes the text and leaves it to the caller to name the option.

namespace gridgemm::detail {

/// In lower case, with no spaces around it.
std::string normalized(std::string_view text);

/// "12", "10_000" or "1e4", from `least` to `most`.
Index parse_integer(std::string_view text, Index least, Index most);

/// A number from `least` to `most`.
double parse_real(std::string_view text, double least, double most);

/// "2", "-2i", "1+2i" or "(1+2j)". Both parts are finite.
Scalar parse_scalar(std::string_view text);

/// "512MiB" or "4 G" in powers of 1024, "4GB" in powers of 1000, or a plain count from 1e6 on. At least one
/// byte.
Index parse_bytes(std::string_view text);

/// These need a unit, and give the positive value in FLOP/s, bytes per second and seconds: "57 TFLOP/s";
/// "50 GB/s", or "400 Gb/s" in bits, the one place where letter case matters; "10 us", which may be 0.
double parse_flop_rate(std::string_view text);
double parse_bandwidth(std::string_view text);
double parse_duration(std::string_view text);

/// The position of `text` among `words`, which are in lower case.
std::size_t parse_word(std::string_view text, std::span<const char* const> words);

template <class Enum>
Enum parse_name(std::string_view text) {
  return Enum(parse_word(text, names(Enum{})));
}

/// "true", "yes", "on" or "1", or their opposites.
bool parse_bool(std::string_view text);

/// As it is, but for a leading "~/", which no shell expands in a config file or in --flag=~/name.
std::string parse_path(std::string_view text);

/// "0,1".
std::vector<int> parse_devices(std::string_view text);

/// "4" or "1,2,4": numbers of workers or nodes.
std::vector<int> parse_counts(std::string_view text);

/// "PxQ" or "PxQxL".
GridShape parse_grid(std::string_view text);

/// "N", "MxN" or "PAGESxMxN". Here and below, extents are positive and no matrix's byte count can overflow.
std::vector<Index> parse_extents(std::string_view text);

/// "MxNxK".
Shape parse_shape(std::string_view text);

/// Square products: "N", or "START:STOP:STEP", which includes STOP when a step lands on it.
std::vector<Shape> parse_sweep(std::string_view text);

/// It reads back through parse_shape.
std::string to_string(const Shape& shape);

}  // namespace gridgemm::detail
