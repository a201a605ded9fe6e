#pragma once

#include <bit>

#include "kernels/check/steps.hpp"
#include "kernels/warp.cuh"

// The check's matrix-vector product on a GPU. It often runs on a few multiprocessors beside a GEMM, so each
// must read far more than its share of the memory's rate: the loop has many loads in flight, and few
// instructions for each.

namespace gridgemm::detail::kernels {

struct Atomics {
  static __device__ void raise(u64& target, u64 value) {
    // A warp's threads have one target, so only those with the largest leading half need to try.
    const u32 leading = u32(value >> 32);
    if (leading == __reduce_max_sync(__activemask(), leading))
      atomicMax(reinterpret_cast<unsigned long long*>(&target), value);
  }

  static __device__ void merge(Sum& total, const Sum& part) {
    atomicAdd(&total.value.re, part.value.re);
    if (part.value.im != 0) atomicAdd(&total.value.im, part.value.im);
    atomicAdd(&total.size, part.size);
    // Doubles that are not negative sort as their bits do.
    if (part.largest > 0)
      atomicMax(reinterpret_cast<long long*>(&total.largest), __double_as_longlong(part.largest));
    if (part.nonfinite != 0) atomicAdd(&total.nonfinite, part.nonfinite);
    if (part.met != 0) atomicOr(&total.met, part.met);
  }
};

/// How a MatVec is shared out. A bundle is four lines, which share each load of a weight. An item is a warp's
/// work: `terms` of each line of some bundles, each of which has 2^`lane_bits` of the warp's threads.
struct MatVecShares {
  static constexpr int bundle = 4;

  MatVec step;
  u32 lane_bits;  ///< 0, or from 2 to 5
  u32 terms;
  u32 bundles_per_page;
  u32 items_across;  ///< that take the same terms
  u32 items;
  u32 items_per_warp;  ///< in each ticket
  bool along;

  /// For that many resident threads.
  MatVecShares(const MatVec& product, Index threads) : step(product), along(product.along()) {
    const Index length = step.length();
    bundles_per_page = u32(ceil_div(step.count, bundle));
    const Index bundles = step.pages * bundles_per_page;
    const Index for_each_thread = ceil_div(bundles * length, threads);
    // A small product is quickest in one wave. A large one has several, so that they end together.
    const Index each = round_up(std::clamp<Index>(for_each_thread / 8, for_each_thread > 8 ? 16 : 8, 64), 8);
    // Few lanes need few shuffles, but a load should take whole sectors, and a short step needs many threads.
    const Index wanted = along ? std::max({length / 16, 64 / size_of(step.matrix.type), threads / bundles})
                               : std::max<Index>(32 / bundles, for_each_thread <= 64 ? 4 : 1);
    const Index lanes = std::min({wanted, length, Index{32}});
    lane_bits = lanes <= 2 ? 0 : u32(std::bit_width(u64(lanes - 1)));
    terms = u32(each << lane_bits);
    items_across = u32(ceil_div(bundles, 32 >> lane_bits));
    items = u32(items_across * ceil_div(length, terms));
    items_per_warp = u32(std::max<Index>(each / round_up(ceil_div(length, 1 << lane_bits), 4), 1));
  }
};

/// Keeps the compiler from taking an address apart, which costs instructions for each load.
template <class T>
__device__ T opaque(T value) {
  asm("" : "+l"(value));
  return value;
}

template <class E>
__device__ E load(const std::byte* at) {
  const auto* parts = reinterpret_cast<const typename E::Real*>(at);
  return E::of(__ldg(parts), E::is_complex ? __ldg(parts + 1) : 0);
}

__device__ const Weight unit_weight{{1, 0}, 1};

/// Sum::add for an element that is finite, in fewer instructions. `scaled_floor` is the floor times the
/// weight's size, and of the largest term it keeps only the leading half.
template <class E>
__device__ void add_finite(Sum& sum, int& leading, const E& element, const Weight& weight,
                           double scaled_floor) {
  const double re = element.re();
  const double im = element.im();
  double term = fma(fabs(re), weight.size, scaled_floor);
  sum.value.re = fma(re, weight.value.re, sum.value.re);
  if constexpr (E::is_complex) {
    term = fma(fabs(im), weight.size, term);
    sum.value.re = fma(-im, weight.value.im, sum.value.re);
    sum.value.im = fma(re, weight.value.im, fma(im, weight.value.re, sum.value.im));
  }
  sum.size += term;
  leading = max(leading, __double2hiint(term));
}

/// Adds `count` terms to the sums of a bundle's lines: every `lanes`-th from `first`. `weights` is the
/// first's.
template <class E>
__device__ void add_terms(const MatVec& step, const std::byte* (&lines)[MatVecShares::bundle],
                          const Weight* weights, Index first, int count, int lanes,
                          Sum (&sums)[MatVecShares::bundle]) {
  constexpr int bundle = MatVecShares::bundle;
  constexpr int batch = E::is_complex ? 2 : 4;  // loads in flight for each line
  constexpr typename E::Real largest = sizeof(typename E::Real) == 8 ? DBL_MAX : FLT_MAX;
  const bool listed = step.down && step.matrix.row_list != nullptr;
  const Index term_bytes = (step.down ? step.matrix.row_step : step.matrix.col_step) * Index{sizeof(E)};
  const Index stride = opaque(lanes * term_bytes);
  const int weight_stride = weights == nullptr ? 0 : lanes;
  const auto offset_of = [&](int j) { return step.term_offset(first + j * lanes) * Index{sizeof(E)}; };
  const double floor = step.floor;
  const bool conjugate = step.matrix.conjugate;
  if (weights == nullptr) weights = &unit_weight;
  Index next = first * term_bytes;
  int leading[bundle] = {};
  bool dropped = false;
#pragma unroll 1
  for (int done = 0; done < count; done += batch) {
    bool plain = done + batch <= count;
    if (plain) {
      Index offsets[batch];
#pragma unroll
      for (int b = 0; b < batch; ++b, next += stride) offsets[b] = opaque(next);
      if (listed) {
#pragma unroll
        for (int b = 0; b < batch; ++b) offsets[b] = offset_of(done + b);
      }
      E values[batch][bundle];
      Weight factors[batch];
#pragma unroll
      for (int b = 0; b < batch; ++b) {
#pragma unroll
        for (int r = 0; r < bundle; ++r) values[b][r] = load<E>(lines[r] + offsets[b]);
        factors[b] = weights[(done + b) * weight_stride];
      }
#pragma unroll
      for (int b = 0; b < batch; ++b) {
        // Testing the weights too keeps the compiler from loading them only once the elements have arrived.
        plain &= (fabs(factors[b].value.re) <= DBL_MAX) & (factors[b].size <= DBL_MAX);
#pragma unroll
        for (const E& value : values[b]) plain &= (abs(value.re()) <= largest) & (abs(value.im()) <= largest);
      }
      if (plain && !step.squares) {
#pragma unroll
        for (int b = 0; b < batch; ++b) {
          dropped |= factors[b].drops();
          const double scaled_floor = floor * factors[b].size;
#pragma unroll
          for (int r = 0; r < bundle; ++r)
            add_finite(sums[r], leading[r], values[b][r].conjugated_if(conjugate), factors[b], scaled_floor);
        }
        continue;
      }
    }
#pragma unroll 1
    for (int j = done; j < min(done + batch, count); ++j) {
      const Index offset = offset_of(j);
      const Weight weight = weights[j * weight_stride];
      E values[bundle];
#pragma unroll
      for (int r = 0; r < bundle; ++r) values[r] = load<E>(lines[r] + offset);
#pragma unroll
      for (int r = 0; r < bundle; ++r)
        step.squares ? sums[r].add_square(values[r])
                     : sums[r].add(values[r].conjugated_if(conjugate), weight, floor);
    }
  }
#pragma unroll
  for (int r = 0; r < bundle; ++r) {
    const double bound = fmin(__hiloint2double(leading[r], -1), sums[r].size);
    sums[r].merge({.largest = bound, .met = dropped ? Sum::dropped_finite : 0});
  }
}

/// Of two sums, each of two lanes that are `distance` apart gets the total of one.
__device__ inline Sum split_between_lanes(const Sum& lower, const Sum& upper, u32 distance) {
  const bool is_upper = (threadIdx.x & distance) != 0;
  Sum kept = lower;
  Sum given = upper;
  if (is_upper) {
    kept = upper;
    given = lower;
  }
  kept.merge(exchanged(given, distance));
  return kept;
}

/// A warp's part of a ticket. The whole block calls `await_weights` and then `await_sums` at least once.
template <class E>
__device__ void multiply_as(const MatVecShares& shares, u32 ticket, const auto& await_weights,
                            const auto& await_sums) {
  constexpr int bundle = MatVecShares::bundle;
  const MatVec& step = shares.step;
  const u32 warps = blockDim.x / 32;
  const u32 bits = shares.lane_bits;
  const u32 apart = shares.along ? 1 : 32 >> bits;  // the lanes of one bundle
  const u32 lane = (shares.along ? threadIdx.x : threadIdx.x % 32 >> (5 - bits)) & ((1 << bits) - 1);
  const u32 place = shares.along ? threadIdx.x % 32 >> bits : threadIdx.x & (apart - 1);
#pragma unroll 1
  for (u32 round = 0; round < shares.items_per_warp; ++round) {
    const u32 item = (ticket * shares.items_per_warp + round) * warps + threadIdx.x / 32;
    const u32 number = (item % shares.items_across << (5 - bits)) + place;
    const u32 page = number / shares.bundles_per_page;
    const u32 first_line = number % shares.bundles_per_page;
    const bool exists = item < shares.items && page < step.pages;
    const Index first = Index{item / shares.items_across} * shares.terms + lane;
    const int left = exists ? int(min(Index{shares.terms - lane}, step.length() - first)) : 0;
    const int count = (left + (1 << bits) - 1) >> bits;

    // Lines past the end repeat the last one, so that the loop has no branch for them.
    Index offsets[bundle];
    const auto line = [&](u32 r) { return first_line + r * shares.bundles_per_page; };
    const Index start = exists ? page_of(step.suspects, page) * step.matrix.page_step : 0;
    const Index line_step = step.down ? step.matrix.col_step : step.matrix.row_step;
    const auto last = u32(step.count - 1);
#pragma unroll
    for (int r = 0; r < bundle; ++r) offsets[r] = start + min(line(r), last) * line_step;
    if (step.matrix.row_list != nullptr && exists) {
#pragma unroll
      for (int r = 0; r < bundle; ++r) offsets[r] = step.line_offset(page, min(line(r), last));
    }
    const std::byte* lines[bundle];
#pragma unroll
    for (int r = 0; r < bundle; ++r) lines[r] = opaque(step.matrix.data + offsets[r] * Index{sizeof(E)});
    const Weight* weights = step.weights.exists() ? &step.weights(page, first) : nullptr;
    if (step.weights.exists()) await_weights();

    Sum sums[bundle];
    add_terms<E>(step, lines, weights, first, count, 1 << bits, sums);

    const auto store = [&](u32 r, const Sum& sum) {
      if (!exists || line(r) > last) return;
      Sum& total = step.sums(page, line(r));
      step.adds ? Atomics::merge(total, sum) : void(total = sum);
    };
    if (bits == 0) {
      await_sums();
#pragma unroll
      for (int r = 0; r < bundle; ++r) store(r, sums[r]);
    } else {
      const u32 quarter = 1 << (bits - 2);
      Sum sum =
          split_between_lanes(split_between_lanes(sums[0], sums[2], 2 * quarter * apart),
                              split_between_lanes(sums[1], sums[3], 2 * quarter * apart), quarter * apart);
      merge_over_lanes(sum, int(quarter), int(apart));
      await_sums();
      if (lane % quarter == 0) store(lane >> (bits - 2), sum);
    }
  }
}

__device__ void multiply(const MatVecShares& shares, const auto&... others) {
  switch (shares.step.matrix.type) {
    case Type::f32:
      return multiply_as<Element<float, false>>(shares, others...);
    case Type::f64:
      return multiply_as<Element<double, false>>(shares, others...);
    case Type::c64:
      return multiply_as<Element<float, true>>(shares, others...);
    case Type::c128:
      return multiply_as<Element<double, true>>(shares, others...);
  }
}

}  // namespace gridgemm::detail::kernels
