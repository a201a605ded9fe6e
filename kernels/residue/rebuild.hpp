#pragma once

#include <limits>

#include "kernels/residue/operands.hpp"

// From residues back to floating point.

namespace gridgemm::detail::kernels {

/// Copies one entry's planes into wider words, in which layers can add them.
GRIDGEMM_SHARED void widen(const Residues& from, const Residues& to, int planes, Index i, Index j) {
  const std::byte* source = from.entry(i, j);
  std::byte* target = to.entry(i, j);
  for (int p = 0; p * to.plane < to.step; ++p) {
    const u32 value = p < planes ? load_word(source + p * from.plane, from.word) : 0;
    if (to.word == 2) reinterpret_cast<std::uint16_t*>(target)[p] = std::uint16_t(value);
    if (to.word == 4) reinterpret_cast<u32*>(target)[p] = value;
    if (to.word == 8) reinterpret_cast<u64*>(target)[p] = value;
  }
}

/// An integer of several limbs, lowest first, rounded once to Real, and then multiplied by 2^exponent.
template <class Real, std::size_t Limbs>
GRIDGEMM_SHARED Real round_and_scale(const std::array<u32, Limbs>& limbs, int exponent) {
  u64 head = u64{limbs[Limbs - 1]} << 32 | limbs[Limbs - 2];
  if constexpr (Limbs > 2) {
    u32 next = limbs[Limbs - 3];
    u32 rest = 0;
    exponent += 32 * (int(Limbs) - 2);
    GRIDGEMM_UNROLL
    for (int limb = int(Limbs) - 4; limb >= -1; --limb) {
      const u32 lower = limb >= 0 ? limbs[limb >= 0 ? limb : 0] : 0;
      if (head >> 32 == 0) {
        head = head << 32 | next;
        next = lower;
        exponent -= 32;
      } else {
        rest |= lower;
      }
    }
    // Unless the head is the whole integer by now, its upper half is not zero.
    const int shift = leading_zeros(u32(head >> 32) | 1);
    const u64 spill = u64{next} << shift;
    // The lowest bit stands for all that is cut off, which is enough to round correctly.
    head = head << shift | spill >> 32 | ((u32(spill) | rest) != 0 ? 1 : 0);
    exponent -= shift;
  }
  return Real(times_power_of_two(double(Real(head)), exponent));
}

/// Finds the integer of least magnitude that has the given residues.
template <int Limbs>
class Remainders {
 public:
  GRIDGEMM_SHARED void add(u32 digit, const RebuildTable::Pair& pair) {
    for (int limb = 0; limb + 1 < Limbs; ++limb) sums_[limb] += u64{digit} * pair.weight[limb];
    top_ += digit * pair.weight[Limbs - 1];
    multiples_ += high_product(digit << pair.shift, pair.inverse);
  }

  template <class Real>
  [[nodiscard]] GRIDGEMM_SHARED Real scaled(const RebuildTable& table, int exponent) const {
    const u32 multiples = multiples_ >> RebuildTable::fraction_bits;
    std::array<u32, Limbs> limbs{};
    std::int64_t carry = 0;
    for (int limb = 0; limb + 1 < Limbs; ++limb) {
      carry += std::int64_t(sums_[limb]) - std::int64_t(u64{multiples} * table.product[limb]);
      limbs[limb] = u32(carry);
      carry >>= 32;
    }
    limbs[Limbs - 1] = u32(carry) + top_ - multiples * table.product[Limbs - 1];
    const auto sign = u32(std::int32_t(limbs[Limbs - 1]) >> 31);  // all ones if it is negative
    u64 borrow = sign & 1;
    for (int limb = 0; limb < Limbs; ++limb) {
      borrow += limbs[limb] ^ sign;
      limbs[limb] = u32(borrow);
      borrow >>= 32;
    }
    const Real size = round_and_scale<Real>(limbs, exponent);
    return sign != 0 ? -size : size;
  }

 private:
  std::array<u64, Limbs - 1> sums_{};
  u32 top_ = 0;  ///< may wrap around, as the result fits in the limbs
  u32 multiples_ = 1U << (RebuildTable::fraction_bits - 1);  ///< of the moduli's product, to the nearest
};

/// Does a RebuildCall for `Group` rows from row i: four whose residues are the bytes of one word, or one
/// whose residues are sums in wider words.
template <class E, int Limbs, int Group>
class Rebuilder {
 public:
  GRIDGEMM_SHARED Rebuilder(const RebuildCall& call, const RebuildTable& table, const ModulusTable& moduli,
                            Index i)
      : call_(call),
        table_(table),
        moduli_(moduli),
        rows_(int(std::min<Index>(call.to.rows.count - i, Group))),
        from_(call.from.at.data +
              (call.from.at.rows.start + i + call.from.at.cols.start * call.from.at.ld) * call.from.step),
        to_(elements<E>(call.to) + call.to.rows.start + i + call.to.cols.start * call.to.ld) {
    GRIDGEMM_UNROLL
    for (int g = 0; g < Group; ++g) {
      const Line& line = call.rows[g < rows_ ? i + g : i];
      scales_[g] = call.rows.scale(line);
      nonfinite_ |= line.nonfinite << 2 * g;
      blocks_ |= u32{line.block} << 8 * g;
    }
  }

  GRIDGEMM_SHARED void column(Index j) const {
    const std::byte* entry = from_ + j * call_.from.at.ld * call_.from.step;
    const Line& line = call_.cols[j];
    std::array<Remainders<Limbs>, Group> re;
    std::array<Remainders<Limbs>, Group> im;
    add_planes(entry, re, im);

    struct alignas(std::min(Group * sizeof(E), std::size_t{16})) {
      std::array<E, Group> of;
    } values;
    GRIDGEMM_UNROLL
    for (int g = 0; g < Group; ++g) {
      const int exponent = -scales_[g] - call_.cols.scale(line);
      values.of[g] = E::of(re[g].template scaled<Real>(table_, exponent),
                           E::is_complex ? im[g].template scaled<Real>(table_, exponent) : 0);
    }
    E* const targets = to_ + j * call_.to.ld;
    const bool skips = call_.skipped.data != nullptr;
    const bool plain = rows_ == Group && (nonfinite_ | line.nonfinite) == 0 && call_.beta.re == 0 &&
                       call_.beta.im == 0 &&
                       reinterpret_cast<std::uintptr_t>(targets) % alignof(decltype(values)) == 0 &&
                       (!skips || (blocks_ == (blocks_ & 255) * 0x01010101 && !skipped(0, line)));
    if (plain) {  // one wide store
      for (E& value : values.of) value = canonical(scaled(call_.alpha, value));
      *reinterpret_cast<decltype(values)*>(targets) = values;
      return;
    }
    GRIDGEMM_UNROLL
    for (int g = 0; g < Group; ++g) {
      if (g >= rows_ || (skips && skipped(g, line))) continue;
      const int nonfinite = (nonfinite_ >> 2 * g & 3) | line.nonfinite;
      E result = call_.beta.re == 0 && call_.beta.im == 0 ? E{} : targets[g];
      update(result,
             scaled(call_.alpha, nonfinite != 0 ? nonfinite_value(entry + g, nonfinite) : values.of[g]),
             call_.beta);
      targets[g] = canonical(result);
    }
  }

 private:
  using Real = typename E::Real;
  using Limits = std::numeric_limits<Real>;
  static constexpr int batch = E::is_complex ? 6
                               : Limbs == 2  ? 8
                                             : 14;  ///< planes whose loads are in flight together

  /// Processors disagree on the bits of a NaN that arithmetic gives.
  static GRIDGEMM_SHARED E canonical(E value) {
    for (Real& part : value.parts)
      part = part == part ? part : Limits::quiet_NaN();  // NOLINT(misc-redundant-expression)
    return value;
  }

  [[nodiscard]] GRIDGEMM_SHARED bool skipped(int g, const Line& col) const {
    return call_.skipped(int(blocks_ >> 8 * g & 255), col.block) != 0;
  }

  GRIDGEMM_SHARED void add_planes(const std::byte* next, std::array<Remainders<Limbs>, Group>& re,
                                  std::array<Remainders<Limbs>, Group>& im) const {
    GRIDGEMM_UNROLL_BY(1)
    for (int from = 0; from < table_.planes; from += batch) {
      std::array<u32, batch> words{};
      GRIDGEMM_UNROLL
      for (int b = 0; b < batch; ++b, next += call_.from.plane) {
        if (from + b >= table_.planes) continue;
        words[b] = Group == 4 ? load_word(next, 4)
                              : moduli_.of[from + b].reduce(std::int32_t(load_word(next, call_.from.word)));
      }
      GRIDGEMM_UNROLL
      for (int b = 0; b < batch; b += 2) {
        if (from + b >= table_.planes) break;
        const RebuildTable::Pair& pair = table_.of[(from + b) / 2];
        GRIDGEMM_UNROLL
        for (int g = 0; g < Group; ++g) {
          re[g].add(dot_halves(pair.factors[0], words[b], words[b + 1], g, 0), pair);
          if (E::is_complex) im[g].add(dot_halves(pair.factors[1], words[b], words[b + 1], g, 0), pair);
        }
      }
    }
  }

  /// What an entry is when its row or its column is not finite.
  GRIDGEMM_SHARED E nonfinite_value(const std::byte* entry, int nonfinite) const {
    const auto has_term = [&](int sign) {
      return load_word(entry + (table_.planes + sign) * call_.from.plane, call_.from.word) != 0;
    };
    if (!call_.infinities || nonfinite != holds_infinity || has_term(0) == has_term(1))
      return E::of(Limits::quiet_NaN(), Limits::quiet_NaN());
    return E::of(has_term(0) ? Limits::infinity() : -Limits::infinity(), 0);
  }

  const RebuildCall& call_;
  const RebuildTable& table_;
  const ModulusTable& moduli_;
  int rows_;
  const std::byte* from_;
  E* to_;
  std::array<int, Group> scales_{};
  int nonfinite_ = 0;  ///< two bits for each row
  u32 blocks_ = 0;     ///< and a byte
};

/// Calls work(E, limbs, group) with constants for a call and a table.
template <class Work>
void with_remainders(const RebuildCall& call, const RebuildTable& table, Work&& work) {
  with_element(call.to.type, [&](auto element) {
    if (call.from.word > 1) return work(element, Constant<5>{}, Constant<1>{});
    if (table.limbs == 2) return work(element, Constant<2>{}, Constant<4>{});
    if (table.limbs == 4) return work(element, Constant<4>{}, Constant<4>{});
    work(element, Constant<5>{}, Constant<4>{});
  });
}

}  // namespace gridgemm::detail::kernels
