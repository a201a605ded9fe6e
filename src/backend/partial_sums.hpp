#pragma once

#include "core/type.hpp"

// A GEMM adds up its k in one running sum, for all that we know, and a term is then rounded up to k times. So
// a long k is cut into partial sums, which are added afterwards.

namespace gridgemm::detail {

class PartialSums {
 public:
  /// For a product with that k in all, which is computed in blocks of at most that many entries.
  PartialSums(Type type, bool on_host, Index entries, Index k);

  /// The most k in one partial sum.
  [[nodiscard]] Index length() const { return length_; }

  /// Bytes for partial sums that run side by side.
  static constexpr Index workspace(bool on_host) { return on_host ? 4 * MiB : 48 * MiB; }

  /// How many of one call's partial sums have results of their own, which are then added in double precision.
  /// With 1, each is added to C in turn.
  [[nodiscard]] Index side_by_side(Index entries, Index k) const;

  /// The most roundings that a term takes in that many calls on one block, each with at most that k.
  [[nodiscard]] Index depth(Index k, Index calls = 1) const;

  /// So many partial sums are added in turn at little cost in depth.
  static constexpr Index few = 32;

 private:
  Type type_;
  bool on_host_;
  Index entries_;
  Index length_;
  bool in_turn_;
};

}  // namespace gridgemm::detail
