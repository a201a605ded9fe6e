#include "kernels/residue/launch.hpp"
#include "kernels/residue/rebuild.hpp"
#include "kernels/residue/split.hpp"
#include "kernels/tiles.cuh"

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
__global__ void accumulate_entries(const int4* products, Index ld, Planes sums, Modulus modulus, bool first,
                                   Tiling tiling) {
  for_each_entry(tiling, ceil_div(sums.length, 4), sums.lines, [&](Index j, Index i) {
    uchar4& sum = reinterpret_cast<uchar4*>(sums.line(0, i))[j];
    const uchar4 old = first ? uchar4{} : sum;
    const int4 add = products[i * (ld / 4) + j];
    sum = make_uchar4(modulus.reduce(add.x + old.x), modulus.reduce(add.y + old.y),
                      modulus.reduce(add.z + old.z), modulus.reduce(add.w + old.w));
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

void accumulate(cudaStream_t stream, const std::int32_t* products, Index ld, const Planes& sums,
                const Modulus& modulus, bool first) {
  const Tiling tiling = tiling_of(ceil_div(sums.length, 4), sums.lines);
  accumulate_entries<<<tiling.blocks(), threads, 0, stream>>>(reinterpret_cast<const int4*>(products), ld,
                                                              sums, modulus, first, tiling);
}

}  // namespace gridgemm::detail::kernels
