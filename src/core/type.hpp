#pragma once

#include "core/index.hpp"

namespace gridgemm::detail {

constexpr bool is_complex(Type type) { return type == Type::c64 || type == Type::c128; }
constexpr bool is_double(Type type) { return type == Type::f64 || type == Type::c128; }
constexpr Index size_of(Type type) { return Index{is_double(type) ? 8 : 4} * (is_complex(type) ? 2 : 1); }

constexpr Type make_type(bool complex, bool wide) {
  if (complex) return wide ? Type::c128 : Type::c64;
  return wide ? Type::f64 : Type::f32;
}

/// The smallest type that holds every value of both.
constexpr Type common_type(Type a, Type b) {
  return make_type(is_complex(a) || is_complex(b), is_double(a) || is_double(b));
}

/// The significant bits of a real number, or of either part of a complex one.
constexpr int precision(Type type) { return is_double(type) ? 53 : 24; }

/// The largest relative error of one rounding.
constexpr double unit_roundoff(Type type) { return is_double(type) ? 0x1p-53 : 0x1p-24; }

/// Real operations in a product, by the usual count.
constexpr double flops(const Shape& shape, Type type) {
  return (is_complex(type) ? 8.0 : 2.0) * double(shape.m) * double(shape.n) * double(shape.k);
}

}  // namespace gridgemm::detail
