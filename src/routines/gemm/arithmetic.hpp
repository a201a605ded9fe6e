#pragma once

#include "core/type.hpp"

namespace gridgemm::detail {

/// How panels are multiplied. The product of magnitudes is the moduli selector's, and does not write C.
enum class Method { native, tf32, bf16, residues, magnitudes };

/// With these, rounding dense data to integers costs less than the roundings of one running sum along k do.
constexpr int usual_moduli(Type type) { return !is_double(type) ? 7 : is_complex(type) ? 15 : 14; }
constexpr int most_moduli(Type type) { return is_complex(type) ? 21 : 20; }

/// Residues keep the error bound of a sum of this depth. In single precision that of a long k would say
/// nothing.
constexpr Index residue_depth(Type type, Index k) {
  return is_double(type) || k <= 8192 ? k : k <= 65536 ? 8192 : 1024;
}

/// The most moduli keep this on any data. It is below the rounding of a double.
inline constexpr double least_tolerance = 1e-16;

inline constexpr Index deepest_residue_step = 65536;
inline constexpr Index longest_residue_k = (Index{1} << 32) - 1;
inline constexpr Index longest_balanced_k = Index{1} << 22;

/// What the moduli selector keeps of each row of A and column of B, of each k, and of each of its blocks of
/// C.
inline constexpr Index line_record_bytes = 20;
inline constexpr Index shift_bytes = 2;
inline constexpr Index block_record_bytes = 24;

struct Arithmetic {
  Method method = Method::native;
  int moduli = 0;
  bool infinities = false;    ///< two more planes carry the signs of infinite terms
  bool counts_terms = false;  ///< a second plane of magnitudes counts each entry's nonzero terms

  /// Whether panels become planes of bytes, whose products are summed in planes too.
  [[nodiscard]] bool in_planes() const { return method == Method::residues || method == Method::magnitudes; }

  /// Whether panels are converted before they are multiplied.
  [[nodiscard]] bool converts() const { return method == Method::bf16 || in_planes(); }

  /// Bytes for each element of a converted panel.
  [[nodiscard]] int planes(Type type) const {
    if (method == Method::magnitudes) return counts_terms ? 2 : 1;
    return method == Method::bf16 ? 2 : moduli * (is_complex(type) ? 2 : 1) + (infinities ? 2 : 0);
  }

  /// Bytes for an entry of a sum, in each plane.
  [[nodiscard]] int sum_word() const { return method == Method::magnitudes ? 4 : 1; }

  bool operator==(const Arithmetic&) const = default;
};

}  // namespace gridgemm::detail
