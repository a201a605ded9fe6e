#pragma once

#include "core/type.hpp"

// A GEMM adds up its k in one sweep, for all that we know, and a term is then rounded up to k times. So a
// long k is cut into sweeps, whose results are added afterwards.

namespace gridgemm::detail {

class Sweeps {
 public:
  /// For a product with that k in all, which is computed in blocks of at most that many entries.
  Sweeps(Type type, bool on_host, Index entries, Index k);

  /// The most k in one sweep.
  [[nodiscard]] Index length() const { return length_; }

  /// Bytes for the results of sweeps that run side by side.
  static constexpr Index workspace(bool on_host) { return on_host ? 4 * MiB : 48 * MiB; }

  /// How many of one call's sweeps have results of their own, which are then added in double precision. With
  /// 1, each is added to C in turn.
  [[nodiscard]] Index side_by_side(Index entries, Index k) const;

  /// The most roundings that a term takes in that many calls on one block, each with at most that k.
  [[nodiscard]] Index depth(Index k, Index calls = 1) const;

  /// So many sweeps are added in turn at little cost in depth.
  static constexpr Index few = 32;

 private:
  Type type_;
  bool on_host_;
  Index entries_;
  Index length_;
  bool in_turn_;
};

}  // namespace gridgemm::detail
