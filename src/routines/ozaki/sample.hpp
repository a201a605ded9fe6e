#pragma once

#include <array>
#include <span>
#include <vector>

#include "runtime/matrix.hpp"
#include "runtime/team.hpp"

namespace gridgemm::detail {

/// Column l of A is multiplied by 2^shifts[l], and row l of B divided by it. None means no balancing.
using Shifts = std::span<const std::int16_t>;

/// A few rows of A and columns of B, on every rank. Which ones, and which of a long k, depends on the shape
/// alone. The entries of C where they meet are the sampled entries.
class Sample {
 public:
  static constexpr int lines = 8;  ///< of each operand; they repeat if it has fewer
  template <class T>
  using PerLine = std::array<T, lines>;
  template <class T>
  using PerEntry = PerLine<PerLine<T>>;

  /// The upper half of a double. Its last bit is set if the lower half is not zero.
  using Word = std::uint32_t;

  /// For each line, a word for each sampled k; or two, for the real and the imaginary part.
  using Side = PerLine<std::span<const Word>>;

  /// Collective; needs staging.
  Sample(Team& team, const Matrix& a, const Matrix& b);

  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] Index k() const { return k_; }
  [[nodiscard]] Side a() const { return side(0); }
  [[nodiscard]] Side b() const { return side(1); }
  [[nodiscard]] Index length() const { return std::ssize(words_) / 2 / lines; }  ///< of a line, in words

  /// How many of a line's words are from the first quarter of k.
  [[nodiscard]] Index first_quarter() const { return length() / parts() / 4 * parts(); }
  [[nodiscard]] Index parts() const { return is_complex(type_) ? 2 : 1; }

  /// A shift for each word of a line; zeros if there are none.
  [[nodiscard]] std::vector<std::int16_t> by_word(Shifts shifts) const;

 private:
  [[nodiscard]] Side side(int number) const;
  void download(Team& team, const Matrix& rows, int side);

  Type type_;
  Index k_;
  std::vector<Runs> stretches_;  ///< of k
  std::vector<Word> words_;
};

}  // namespace gridgemm::detail
