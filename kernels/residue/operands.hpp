#pragma once

#include <type_traits>

#include "kernels/residue/moduli.hpp"
#include "kernels/residue/statistics.hpp"
#include "kernels/residue/strassen.hpp"

// What the residue kernels work on. A line is a row of op(A) or a column of op(B).

namespace gridgemm::detail::kernels {

template <int Value>
using Constant = std::integral_constant<int, Value>;

/// Logarithms of sizes are integers, in this many steps per bit.
inline constexpr int log_steps = 32;

/// What the guard found out about a line.
struct alignas(4) Line {
  std::int16_t size_bits;   ///< the logarithm of a bound on its norm: whole bits,
  std::uint8_t size_steps;  ///< and the steps beyond those
  std::uint8_t irregular;   ///< holds_nan | holds_infinity

  static Line of(int size, int irregular) {
    return {std::int16_t(size >> 5), std::uint8_t(size & 31), std::uint8_t(irregular)};
  }
};

/// Some of a worker's lines, and how they become integers.
struct Lines {
  const Line* all = nullptr;
  Runs at;
  int limit = 0;  ///< the logarithm that a line's size is scaled up to, at most
  /// Only parts whose top, once scaled, is in (lowest, highest] take part; the rest count as zero.
  int lowest = -1;
  int highest = 128;

  GRIDGEMM_SHARED Line operator[](Index i) const { return all[at[i]]; }

  /// A line is multiplied by 2 to this.
  [[nodiscard]] GRIDGEMM_SHARED int scale(Line line) const {
    return ((limit - line.size_steps) >> 5) - line.size_bits;
  }
};

/// Planes of bytes. Byte l of line i of plane p is at data[p * plane + i * ld + l]. `data`, `ld` and `plane`
/// are multiples of 16, and there is room for the lines, and the bytes of each, up to the next multiple
/// of 16.
struct Planes {
  std::byte* data = nullptr;
  Index lines = 0;
  Index length = 0;
  Index ld = 0;
  Index plane = 0;

  [[nodiscard]] GRIDGEMM_SHARED std::byte* line(int p, Index i) const { return data + p * plane + i * ld; }
};

/// The residues of some entries of C, or sums of them over layers, in unsigned words of 1, 2 or 4 bytes.
struct Residues {
  View at;  ///< its offsets count `step` bytes each
  Index step = 1;
  Index plane = 0;
  int word = 1;

  [[nodiscard]] GRIDGEMM_SHARED std::byte* entry(Index i, Index j) const {
    return at.data + at.offset(i, j) * step;
  }
};

/// An operand's lines, as the rows of the plain view `from`, become planes of signed residues. `to.length` is
/// a multiple of 128, and zeros fill it. With `infinities`, one more plane holds each element's Kind.
struct SplitCall {
  View from;
  Lines lines;
  Planes to;
  bool infinities = false;
  /// If set, `to` has the size of a quarter, and has each of Strassen's seven sums of quarters, one after
  /// another.
  bool quartered = false;
  Mixture mixture{};
};

/// sums(p, i, j) += x(p, i, :) . y(p, j, :), modulo plane p's modulus, as unsigned residues. With
/// `infinities`, two more planes say whether an entry has a term of plus infinity, and one of minus infinity.
struct PlaneProduct {
  Planes x;
  Planes y;
  Planes sums;
  Lines x_lines;
  Lines y_lines;
  bool first = false;  ///< the sums start from zero
  bool infinities = false;
  std::byte* workspace = nullptr;
  Index workspace_bytes = 0;
  int products = 1;  ///< how many sets of planes there are, one after another
};

/// to = alpha * (the entries that `from` stands for) + beta * to. Both are plain, and residues in single
/// bytes start at a row that is a multiple of 4.
struct RebuildCall {
  Residues from;
  Lines rows;
  Lines cols;
  bool infinities = false;
  Wide alpha;
  Wide beta;
  View to;
  Terms terms;  ///< which sets of planes add up to the residues
};

}  // namespace gridgemm::detail::kernels
