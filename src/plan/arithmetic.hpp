#pragma once

#include "core/type.hpp"

namespace gridgemm::detail {

/// How panels are multiplied.
enum class Method { native, tf32, bf16, residues };

/// With these, rounding dense data to integers costs less than the roundings of one sweep along k do.
constexpr int usual_moduli(Type type) { return !is_double(type) ? 7 : is_complex(type) ? 15 : 14; }
constexpr int most_moduli(Type type) { return is_complex(type) ? 21 : 20; }

/// The most moduli keep this on any data. It is below the rounding of a double.
inline constexpr double least_tolerance = 1e-16;

inline constexpr Index deepest_residue_step = 65536;
inline constexpr Index longest_residue_k = (Index{1} << 32) - 1;
inline constexpr Index line_record_bytes = 4;  ///< what the guard keeps of each row of A and column of B

struct Arithmetic {
  Method method = Method::native;
  int moduli = 0;
  bool infinities = false;  ///< two more planes carry the signs of infinite terms

  /// Whether panels are converted before they are multiplied.
  [[nodiscard]] bool converts() const { return method == Method::bf16 || method == Method::residues; }

  /// Bytes for each element of a converted panel, and for each entry of a sum of residues.
  [[nodiscard]] int planes(Type type) const {
    return method == Method::bf16 ? 2 : moduli * (is_complex(type) ? 2 : 1) + (infinities ? 2 : 0);
  }

  bool operator==(const Arithmetic&) const = default;
};

}  // namespace gridgemm::detail
