#include "routines/gemm/limits.hpp"

#include <algorithm>
#include <cfloat>

#include "core/error.hpp"
#include "core/scalar.hpp"
#include "routines/gemm/arithmetic.hpp"

namespace gridgemm::detail {

void validate(const Shape& shape, Type type) {
  // Byte counts and the schedule's length then stay far inside 64 bits.
  constexpr double largest_bytes = 0x1p56;
  constexpr double largest_volume = 0x1p76;
  const auto [m, n, k] = shape;
  const auto bytes = [&](Index rows, Index cols) {
    return (double(rows) + 1) * (double(cols) + 1) * double(size_of(type));
  };
  if (std::max({bytes(m, k), bytes(k, n), bytes(m, n)}) > largest_bytes ||
      double(m) * double(n) * double(k) > largest_volume) {
    throw bad_input("a {}x{}x{} product is beyond the limits of 64 PiB per matrix and 2^76 terms", m, n, k);
  }
}

void validate(const Choices& choices, int workers) {
  if (choices.tile && *choices.tile < 1) throw bad_input("--tile must be at least 1");
  if (choices.lookahead && (*choices.lookahead < 0 || *choices.lookahead > 64)) {
    throw bad_input("--lookahead must be from 0 to 64");
  }
  if (!choices.grid) return;
  const auto [rows, cols, layers] = *choices.grid;
  const std::string text = to_string(*choices.grid);
  if (std::min({rows, cols, layers}) < 1 || double(rows) * cols * layers != workers) {
    throw bad_input("--grid {} needs {} workers, but there {} {}", text, double(rows) * cols * layers,
                    workers == 1 ? "is" : "are", workers);
  }
  if (choices.algorithm && !fits(*choices.algorithm, *choices.grid)) {
    throw bad_input(
        "--grid {} does not suit --algorithm {}: in PxQxL, stationary-c has L = 1, stationary-a has "
        "Q = 1, stationary-b has P = 1, and split-k has L > 1",
        text, name(*choices.algorithm));
  }
}

void validate_scalars(Scalar alpha, Scalar beta, Type type) {
  if ((alpha.imag() != 0 || beta.imag() != 0) && !is_complex(type))
    throw bad_input("--type {} cannot hold a complex alpha or beta", name(type));
  for (const double part : {alpha.real(), alpha.imag(), beta.real(), beta.imag()}) {
    const double size = std::abs(part);
    const bool fits = is_double(type) ? size <= DBL_MAX : size == 0 || (size >= FLT_MIN && size <= FLT_MAX);
    if (!fits) throw bad_input("{} in --alpha or --beta is outside the range of {}", part, name(type));
  }
}

void validate_math(const Choices& choices, const Shape& shape, Type type) {
  const bool residues = choices.math == Math::fast || choices.math == Math::reproducible;
  if (!residues && choices.math != Math::native && type != Type::f32) {
    throw bad_input("--math {} is for f32, and this product is in {}", name(choices.math), name(type));
  }
  if (choices.moduli && !residues) throw bad_input("--moduli needs --math fast or --math reproducible");
  if (choices.moduli && (*choices.moduli < 2 || *choices.moduli > most_moduli(type))) {
    throw bad_input("--moduli must be from 2 to {} for {}", most_moduli(type), name(type));
  }
  if (choices.tolerance) {
    if (!residues) throw bad_input("--tolerance needs --math fast or --math reproducible");
    if (choices.moduli) throw bad_input("--tolerance and --moduli both set the moduli; give only one");
    if (!(*choices.tolerance >= least_tolerance && *choices.tolerance < 1))
      throw bad_input("--tolerance must be at least {} and below 1", least_tolerance);
  }
  if (needs_residues(choices, type, shape.k) && shape.k > longest_residue_k) {
    throw bad_input("a product of residues needs k below 2^32, and k is {}", shape.k);
  }
}

bool needs_residues(const Choices& choices, Type type, Index k) {
  const double native_bound = double(k + 2) * unit_roundoff(type) * (is_complex(type) ? 2 : 1);
  return choices.math == Math::reproducible || choices.moduli ||
         (choices.tolerance && *choices.tolerance < native_bound);
}

}  // namespace gridgemm::detail
