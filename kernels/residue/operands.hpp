#pragma once

#include <optional>
#include <type_traits>

#include "kernels/residue/logarithm.hpp"
#include "kernels/residue/moduli.hpp"
#include "kernels/residue/statistics.hpp"
#include "kernels/residue/strassen.hpp"

// What the residue kernels work on. A line is a row of op(A) or a column of op(B).

namespace gridgemm::detail::kernels {

template <int Value>
using Constant = std::integral_constant<int, Value>;

/// What the moduli selector found out about a line, once it is balanced. Logarithms are in log_steps, and
/// rounded up.
struct Line {
  int size = 0;  ///< the logarithm of its 2-norm
  u32 nonzeros = 0;
  // These four logarithms are relative to `size`.
  std::int16_t sum = 0;              ///< of its 1-norm
  std::int16_t largest = 0;          ///< of its largest element
  std::int16_t last_bit = 0;         ///< of the unit that its elements are multiples of, as they are stored
  std::int16_t exact = 0;            ///< the least Lines::limit that rounds none of its elements
  std::int16_t magnitude_scale = 0;  ///< for the GEMM of magnitudes, it is multiplied by 2 to this
  std::uint8_t block = 0;            ///< its row or column in a BlockMap
  std::uint8_t nonfinite = 0;        ///< holds_nan | holds_infinity
};

/// Some of a worker's lines, and how they become integers.
struct Lines {
  const Line* all = nullptr;
  Runs at;
  int limit = 0;  ///< the logarithm that a line's size is scaled up to, at most
  /// Only parts that are at least 2^lowest and below 2^highest, once scaled, take part; the rest count as
  /// zero.
  int lowest = -1;
  int highest = 128;

  GRIDGEMM_SHARED const Line& operator[](Index i) const { return all[at[i]]; }

  /// A line is multiplied by 2 to this.
  [[nodiscard]] GRIDGEMM_SHARED int scale(const Line& line) const { return (limit - line.size) >> log_shift; }
};

/// Something for each of the moduli blocks of C.
template <class T>
struct BlockMap {
  T* data = nullptr;
  int row_stride = 0;
  int col_stride = 0;

  GRIDGEMM_SHARED T& operator()(int row, int col) const { return data[row * row_stride + col * col_stride]; }
  [[nodiscard]] BlockMap transposed() const { return {data, col_stride, row_stride}; }
};

/// What the moduli selector holds an entry of C to.
struct EntryRules {
  u32 k = 0;
  int precision = 0;  ///< the logarithm of 1 / u
  bool complex = false;
  u32 depth = ~0U;  ///< the most roundings that an entry is allowed, however many terms it has
  /// Unless this is unbounded, no moduli serve lines that are not finite, or whose sizes add up to more.
  int ceiling = unbounded;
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

/// Sums of products of magnitudes stop here. All their terms are positive, so their order does not matter.
inline constexpr u32 saturated = 1U << 30;

GRIDGEMM_SHARED u32 load_word(const std::byte* at, int word) {
  if (word == 1) return u32(*at);
  if (word == 8) return u32(std::min(*reinterpret_cast<const u64*>(at), u64{saturated}));
  return word == 2 ? *reinterpret_cast<const std::uint16_t*>(at) : *reinterpret_cast<const u32*>(at);
}

/// The planes of some entries of C, or sums of them over layers, in unsigned words of 1, 2, 4 or 8 bytes.
struct Residues {
  View at;  ///< its offsets count `step` bytes each
  Index step = 1;
  Index plane = 0;
  int word = 1;

  [[nodiscard]] GRIDGEMM_SHARED std::byte* entry(Index i, Index j) const {
    return at.data + at.offset(i, j) * step;
  }
};

/// An operand's lines, as the rows of the plain view `from`, become planes of signed residues, or of
/// magnitudes. `to.length` is a multiple of 128, and zeros fill it. With `infinities`, one more plane holds
/// each element's Kind.
struct SplitCall {
  View from;
  Lines lines;
  Planes to;
  bool infinities = false;
  Quarters quarters;  ///< of the size of `to`, whose sum is taken
  const std::int16_t* shifts =
      nullptr;  ///< if there are any, column l is balanced by 2^(direction * shifts[l])
  int direction = 1;

  [[nodiscard]] GRIDGEMM_SHARED int shift(Index l) const {
    return shifts == nullptr || l >= from.cols.count ? 0 : direction * shifts[l];
  }
};

/// Planes that a product is added into, as far as they reach.
struct Target {
  Planes sums;
  bool first = false;  ///< the sums start from zero
  bool negative = false;

  /// For unsigned residues in bytes, or with no modulus for sums of magnitudes in words of 4 bytes.
  GRIDGEMM_SHARED void add(int p, Index i, Index j, std::int32_t product, const Modulus& modulus) const {
    if (modulus.value == 0) {
      u32& sum = reinterpret_cast<u32*>(sums.line(p, i))[j];
      sum = std::min(u32(product) + (first ? 0 : sum), u32{saturated});
    } else {
      std::byte& sum = sums.line(p, i)[j];
      sum = std::byte(modulus.reduce((negative ? -product : product) + (first ? 0 : int(sum))));
    }
  }
};

/// Adds x(p, i, :) . y(p, j, :) to each target's sums(p, i, j), modulo plane p's modulus. With `infinities`,
/// two more planes say whether an entry has a term of plus infinity, and one of minus infinity.
struct PlaneProduct {
  Planes x;
  Planes y;
  int target_count = 1;
  std::array<Target, most_quarters> targets;
  Lines x_lines;
  Lines y_lines;
  bool infinities = false;
  std::byte* workspace = nullptr;
  Index workspace_bytes = 0;
  bool alone = false;  ///< no transfer needs the device meanwhile
  /// If set, the sums outside this triangle of (i, j) may be left out. The lines of x and of y, rounded up to
  /// 16, are then equally many.
  std::optional<Triangle> wanted;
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
  BlockMap<const std::uint8_t> skipped;  ///< if there is one, `to` stays as it is where this is not 0
};

}  // namespace gridgemm::detail::kernels
