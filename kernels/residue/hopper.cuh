#pragma once

#include <cuda.h>

#include "kernels/residue/bits.hpp"

// The instructions of compute capability 9.0a that the residue GEMM uses. Addresses are in shared memory.

namespace gridgemm::detail::kernels::hopper {

__device__ inline u32 cluster_rank() {
  u32 rank = 0;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

__device__ inline void sync_cluster() {
  __syncwarp();
  asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
}

struct Barrier {
  u32 address;

  __device__ void init(u32 arrivals) const {
    asm volatile(
        "mbarrier.init.shared::cta.b64 [%0], %1; fence.mbarrier_init.release.cluster;" ::"r"(address),
        "r"(arrivals)
        : "memory");
  }

  __device__ void arrive_expecting(u32 bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }

  /// At the same barrier in another block of the cluster, or in this one.
  __device__ void arrive_in(u32 block) const {
    asm volatile(
        "{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1;"
        "mbarrier.arrive.shared::cluster.b64 _, [there]; }" ::"r"(address),
        "r"(block)
        : "memory");
  }

  /// Until the phase of that parity is complete.
  __device__ void wait(u32 parity) const {
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
        "@!done bra again; }" ::"r"(address),
        "r"(parity)
        : "memory");
  }
};

/// Copies a box of a tensor, with zeros for what lies outside it, and counts its bytes at the barrier.
__device__ inline void load_box(u32 to, const CUtensorMap& tensor, int k, int line, int plane,
                                Barrier arrived) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to),
      "l"(&tensor), "r"(k), "r"(line), "r"(plane), "r"(arrived.address)
      : "memory");
}

/// The same, into both blocks of a cluster of two.
__device__ inline void load_box_for_both(u32 to, const CUtensorMap& tensor, int k, int line, int plane,
                                         Barrier arrived) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to),
      "l"(&tensor), "r"(k), "r"(line), "r"(plane), "r"(arrived.address), "h"(std::uint16_t{3})
      : "memory");
}

__device__ inline void prefetch(const void* global) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}

/// Describes lines of 128 bytes under the 128-byte swizzle, in which groups of eight are 1024 bytes apart.
__device__ inline u64 describe(u32 address) {
  return u64{1} << 62 | u64{1024 / 16} << 32 | u64{1} << 16 | (address & 0x3FFFF) >> 4;
}

/// A warpgroup's 64 x 256 sums. A thread's sum 4 j + 2 h + e is in row 16 warp + lane / 4 + 8 h and column
/// 8 j + 2 (lane % 4) + e.
using Sums = std::int32_t[128];

#define GRIDGEMM_4(at) "+r"(d[at]), "+r"(d[at + 1]), "+r"(d[at + 2]), "+r"(d[at + 3])
#define GRIDGEMM_16(at) GRIDGEMM_4(at), GRIDGEMM_4(at + 4), GRIDGEMM_4(at + 8), GRIDGEMM_4(at + 12)
#define GRIDGEMM_64(at) GRIDGEMM_16(at), GRIDGEMM_16(at + 16), GRIDGEMM_16(at + 32), GRIDGEMM_16(at + 48)

/// Starts d += x y', over 32 of k.
__device__ inline void multiply_add(Sums& d, u64 x, u64 y) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
      "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
      "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, "
      "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "
      "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, "
      "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, "
      "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127}, "
      "%128, %129, 1;"
      : GRIDGEMM_64(0), GRIDGEMM_64(64)
      : "l"(x), "l"(y));
}

/// Keeps the compiler from moving uses of the sums across this point.
__device__ inline void pin(Sums& d) { asm volatile("" : GRIDGEMM_64(0), GRIDGEMM_64(64)::"memory"); }

#undef GRIDGEMM_4
#undef GRIDGEMM_16
#undef GRIDGEMM_64

__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Unfinished>
__device__ void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Unfinished) : "memory");
}

}  // namespace gridgemm::detail::kernels::hopper
