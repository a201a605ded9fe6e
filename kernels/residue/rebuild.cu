#include "kernels/residue/launch.hpp"
#include "kernels/residue/rebuild.hpp"
#include "kernels/residue/split.hpp"
#include "kernels/tiles.cuh"
#include "kernels/warp.cuh"

// The kernels that work on one entry of C at a time.

namespace gridgemm::detail::kernels {
namespace {

constexpr int threads = 128;
constexpr int repeats = 8;

Tiling tiling_of(Index inner, Index outer) { return {inner, outer, threads, repeats}; }

template <class Work>
__device__ void for_each_entry(const Tiling& tiling, Index inner, Index outer, Work work) {
  tiling.for_each([&](Index i, Index first) {
    i += threadIdx.x;
    const Index end = min(first + tiling.width, outer);
#pragma unroll 1
    for (Index j = first; i < inner && j < end; ++j) work(i, j);
  });
}

struct Tables {
  RebuildTable rebuild;
  ModulusTable moduli;
};

template <class E, int Limbs, int Group>
__global__ void rebuild_entries(const __grid_constant__ RebuildCall call,
                                const __grid_constant__ Tables tables, Tiling tiling) {
  tiling.for_each([&](Index group, Index first) {
    const Index i = (group + threadIdx.x) * Group;
    if (i >= call.to.rows.count) return;
    const Rebuilder<E, Limbs, Group> rows(call, tables.rebuild, tables.moduli, i);
    const Index end = min(first + tiling.width, call.to.cols.count);
#pragma unroll 1
    for (Index j = first; j < end; ++j) rows.column(j);
  });
}

__global__ void widen_entries(Residues from, Residues to, int planes, Tiling tiling) {
  for_each_entry(tiling, to.at.rows.count, to.at.cols.count,
                 [&](Index i, Index j) { widen(from, to, planes, i, j); });
}

__global__ void mark_entries(PlaneProduct call, int planes, Tiling tiling) {
  for_each_entry(tiling, call.y.lines, call.x.lines,
                 [&](Index j, Index i) { mark_infinities(call, planes, i, j); });
}

/// Four entries per thread.
__global__ void accumulate_entries(const int4* products, Index ld, Target target, Modulus modulus,
                                   Tiling tiling) {
  for_each_entry(tiling, ceil_div(target.sums.length, 4), target.sums.lines, [&](Index j, Index i) {
    const auto terms = same_bits<std::array<std::int32_t, 4>>(products[i * (ld / 4) + j]);
    if (modulus.value == 0) {
      for (int t = 0; t < 4; ++t) target.add(0, i, 4 * j + t, terms[t], modulus);
      return;
    }
    u32& word = reinterpret_cast<u32*>(target.sums.line(0, i))[j];
    const u32 old = target.first ? 0 : word;
    u32 sums = 0;
#pragma unroll
    for (int t = 0; t < 4; ++t)
      sums |= modulus.reduce((target.negative ? -terms[t] : terms[t]) + int(old >> 8 * t & 255)) << 8 * t;
    word = sums;
  });
}

constexpr int assessed_columns = 64;

/// A thread takes a row. Where a warp's rows are in one block of C, as they mostly are, one lane updates it
/// for all.
__global__ void assess_entries(const __grid_constant__ AssessCall call, Tiling tiling) {
  constexpr int batch = 8;  // loads in flight
  __shared__ Line cols[assessed_columns];
  tiling.for_each([&](Index i, Index first) {
    i = min(i + threadIdx.x, call.from.at.rows.count);
    const bool inside = i < call.from.at.rows.count;
    const auto count = int(min(tiling.width, call.from.at.cols.count - first));
    __syncthreads();
    if (threadIdx.x < count) cols[threadIdx.x] = call.cols[first + threadIdx.x];
    __syncthreads();
    const Line row = call.rows[inside ? i : i - 1];
    const bool together = __all_sync(~0U, row.block == __shfl_sync(~0U, row.block, 0));
    const std::byte* entries = call.from.entry(inside ? i : i - 1, first);
    const Index stride = call.from.at.ld * call.from.step;

    for (int j = 0, end = 0; j < count; j = end) {
      while (end < count && cols[end].block == cols[j].block) ++end;
      BlockNeeds needs;
      for (int at = j; inside && at < end; at += batch) {
        u32 magnitudes[batch];
        int terms[batch];
#pragma unroll
        for (int b = 0; b < batch; ++b) {
          magnitudes[b] = call.magnitudes(entries + min(at + b, end - 1) * stride);
          terms[b] = call.terms(entries + min(at + b, end - 1) * stride);
        }
#pragma unroll
        for (int b = 0; b < batch; ++b) {
          if (at + b < end) needs.add(row, cols[at + b], call.rules, magnitudes[b], terms[b]);
        }
      }
      if (together) merge_over_lanes(needs);
      if (together && threadIdx.x % 32 != 0) continue;
      BlockNeeds& total = call.blocks(row.block, cols[j].block);
      atomic_add(total.small_spreads, needs.small_spreads);
      atomic_add(total.large_spreads, needs.large_spreads);
      atomicMax(&total.limit, needs.limit);
    }
  });
}

}  // namespace

void rebuild(cudaStream_t stream, const RebuildCall& call, const Moduli& moduli) {
  with_remainders(call, moduli.rebuild, [&]<class E, class Limbs, class Group>(E, Limbs, Group) {
    const Tiling tiling = tiling_of(ceil_div(call.to.rows.count, Group::value), call.to.cols.count);
    rebuild_entries<E, Limbs::value, Group::value>
        <<<tiling.blocks(), threads, 0, stream>>>(call, {moduli.rebuild, moduli.moduli}, tiling);
  });
}

void widen(cudaStream_t stream, const Residues& from, const Residues& to, int planes) {
  const Tiling tiling = tiling_of(to.at.rows.count, to.at.cols.count);
  widen_entries<<<tiling.blocks(), threads, 0, stream>>>(from, to, planes, tiling);
}

void mark_infinities(cudaStream_t stream, const PlaneProduct& call, int planes) {
  const Tiling tiling = tiling_of(call.y.lines, call.x.lines);
  mark_entries<<<tiling.blocks(), threads, 0, stream>>>(call, planes, tiling);
}

void accumulate(cudaStream_t stream, const std::int32_t* products, Index ld, const Target& target,
                const Modulus& modulus) {
  const Tiling tiling = tiling_of(ceil_div(target.sums.length, 4), target.sums.lines);
  accumulate_entries<<<tiling.blocks(), threads, 0, stream>>>(reinterpret_cast<const int4*>(products), ld,
                                                              target, modulus, tiling);
}

void assess(cudaStream_t stream, const AssessCall& call) {
  const Tiling tiling(call.from.at.rows.count, call.from.at.cols.count, threads, assessed_columns);
  assess_entries<<<tiling.blocks(), threads, 0, stream>>>(call, tiling);
}

}  // namespace gridgemm::detail::kernels
