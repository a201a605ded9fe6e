#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "io/hdf5/hdf5.hpp"

namespace gridgemm::detail::io {

/// How the bits of one stored integer or float are laid out. We decode them ourselves: HDF5 takes a slow path
/// for every type that C lacks, and never says that it has rounded or clipped a value.
struct Number {
  struct Field {
    int start = 0;
    int bits = 0;
    bool operator==(const Field&) const = default;
  };

  /// Of an integer, a bitfield or a float. Bad input if its layout is none that we decode.
  static Number of(hid_t type);

  /// Of a float or a double.
  static Number ieee(bool wide);

  /// The upper half of a float.
  static Number bfloat16();

  [[nodiscard]] bool integer() const { return exponent.bits == 0; }
  [[nodiscard]] int bits() const;

  /// Significant binary digits.
  [[nodiscard]] int digits() const;

  /// Whether each value of `other` is one of this.
  [[nodiscard]] bool holds(const Number& other) const;

  /// Such as "u8" or "bf16".
  [[nodiscard]] std::string name() const;

  /// Decodes numbers that lie `stride` bytes apart. Doubles must hold them. A long double that does not is
  /// rounded to odd, so that it is still seen to be inexact, and a second rounding is as good as one.
  template <class Wide>
  void decode(const std::byte* first, Index stride, std::span<Wide> values) const;

  bool operator==(const Number&) const = default;

  int bytes = 0;
  bool swapped = false;  ///< its byte order is not this machine's
  bool is_signed = true;
  Field mantissa;  ///< all of an integer
  Field exponent;
  int sign_bit = 0;
  int bias = 0;
  bool implied_one = false;
};

}  // namespace gridgemm::detail::io
