#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/view.hpp"

// Per-element arithmetic is written once, for the CPU and for CUDA kernels.
#ifdef __CUDACC__
#define GRIDGEMM_SHARED __host__ __device__ __forceinline__
#define GRIDGEMM_UNROLL _Pragma("unroll")
#define GRIDGEMM_PRAGMA(text) _Pragma(#text)
#define GRIDGEMM_UNROLL_BY(count) GRIDGEMM_PRAGMA(unroll count)
#else
#define GRIDGEMM_SHARED inline
#define GRIDGEMM_UNROLL
#define GRIDGEMM_UNROLL_BY(count)
#endif

namespace gridgemm::detail::kernels {

template <class To, class From>
GRIDGEMM_SHARED To same_bits(From from) {
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

/// A value in double precision. Any element fits in one exactly.
struct Wide {
  double re = 0;
  double im = 0;

  [[nodiscard]] GRIDGEMM_SHARED double magnitude() const { return fabs(re) + fabs(im); }
  [[nodiscard]] GRIDGEMM_SHARED Wide times(const Wide& other) const {
    return {re * other.re - im * other.im, re * other.im + im * other.re};
  }
};

/// An element in memory. Real and complex ones have the same members, so that a kernel is written once.
template <class R, bool IsComplex>
struct Element {
  using Real = R;
  static constexpr bool is_complex = IsComplex;
  R parts[IsComplex ? 2 : 1];  // NOLINT(modernize-avoid-c-arrays): also used on the device

  static GRIDGEMM_SHARED Element of(R re, [[maybe_unused]] R im) {
    if constexpr (IsComplex) {
      return {{re, im}};
    } else {
      return {{re}};
    }
  }
  [[nodiscard]] GRIDGEMM_SHARED R re() const { return parts[0]; }
  [[nodiscard]] GRIDGEMM_SHARED R im() const { return IsComplex ? parts[IsComplex ? 1 : 0] : R(0); }

  /// It flips one bit, as a GPU's negation may replace a NaN by another, and copies are compared by their
  /// bits.
  [[nodiscard]] GRIDGEMM_SHARED Element conjugated_if(bool yes) const {
    using Bits = std::conditional_t<sizeof(R) == 8, std::uint64_t, std::uint32_t>;
    return of(re(), same_bits<R>(Bits(same_bits<Bits>(im()) ^ Bits(yes) << (8 * sizeof(R) - 1))));
  }
};

/// Calls `work` with a value of the Element that stands for `type`.
template <class Work>
void with_element(Type type, Work&& work) {
  switch (type) {
    case Type::f32:
      return work(Element<float, false>{});
    case Type::f64:
      return work(Element<double, false>{});
    case Type::c64:
      return work(Element<float, true>{});
    case Type::c128:
      return work(Element<double, true>{});
  }
}

template <class E>
GRIDGEMM_SHARED E* elements(const View& view) {
  return reinterpret_cast<E*>(view.data);
}

/// A real factor scales each part by itself, so that an infinite part does not make the other NaN.
template <class E>
GRIDGEMM_SHARED E scaled(const Wide& factor, const E& value) {
  const auto re = typename E::Real(factor.re);
  const auto im = typename E::Real(factor.im);
  if (!E::is_complex || im == 0) return E::of(re * value.re(), re * value.im());
  return E::of(re * value.re() - im * value.im(), re * value.im() + im * value.re());
}

/// to = value + beta * to. As in BLAS, `to` is not read when beta is 0.
template <class E>
GRIDGEMM_SHARED void update(E& to, const E& value, const Wide& beta) {
  if (beta.re == 0 && beta.im == 0) {
    to = value;
  } else {
    const E old = scaled(beta, to);
    to = E::of(value.re() + old.re(), value.im() + old.im());
  }
}

}  // namespace gridgemm::detail::kernels
