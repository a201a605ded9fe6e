#include "kernels/residue/hopper.cuh"
#include "kernels/residue/launch.hpp"

// The integer GEMM of all planes, with the reduction in its epilogue, so that 32-bit sums never reach memory.
//
// A cluster of two blocks makes a tile of 256 x 256. Each block takes 128 lines of x, and loads half of the
// tile's y for both. In a block, two warpgroups multiply, and one more warp keeps a ring of stages filled for
// them.

namespace gridgemm::detail::kernels {
namespace {

using namespace hopper;

constexpr int tile = 2 * hopper_box;
constexpr int box_bytes = hopper_box * hopper_box;
constexpr int stage_bytes = 3 * box_bytes;
constexpr int stages = 4;
constexpr int band = 8;  // tiles down a wave's patch
constexpr int consumer_warps = 8;
constexpr int shared_bytes = stages * stage_bytes + 1024;

struct Work {
  int target_count;
  std::array<Target, most_quarters> targets;
  int boxes;  ///< along k
  int down;   ///< tiles along the lines of x
  int across;
  Index tiles;   ///< in all planes
  int wave;      ///< clusters that run at once
  int turns;     ///< tiles per cluster
  u32* started;  ///< counts the tiles that blocks have begun, if they keep in step
  int side;      ///< in tiles, of a triangle that is folded into `down` x `across`; or 0
  bool upper;
};

struct Tile {
  int plane;
  int line;
  int position;
  Index number;
};

/// The tile of the triangle that lies there when it is folded, as in rectangular full packed storage.
__device__ int2 unfolded(const Work& work, int i, int j) {
  const int extra = work.down - work.side;
  const int2 lower = i >= j + extra ? int2{i - extra, j} : int2{work.side - 1 - i, work.side - j - extra};
  return work.upper ? int2{lower.y, lower.x} : lower;
}

/// Calls visit for this cluster's tiles. A wave's tiles form a patch that is about square, so that what one
/// loads is in the L2 cache for the others. Clusters leave after a few, so that NCCL's kernels get their
/// turn.
template <class Visit>
__device__ void for_each_tile(const Work& work, Visit visit) {
  const int cluster = blockIdx.x / 2;
  Index number = Index{cluster / work.wave} * work.wave * work.turns + cluster % work.wave;
  for (int turn = 0; turn < work.turns && number < work.tiles; ++turn, number += work.wave) {
    const int per_plane = work.down * work.across;
    const auto within = int(number % per_plane);
    const int top = within / (band * work.across) * band;
    const int height = min(band, work.down - top);
    const int in_band = within - top * work.across;
    int2 at{top + in_band % height, in_band / height};
    if (work.side > 0) at = unfolded(work, at.x, at.y);
    visit(Tile{int(number / per_plane), at.x * tile + int(cluster_rank()) * hopper_box, at.y * tile, number});
  }
}

/// The stages, as one side goes round them.
struct Ring {
  u32 memory;
  u32 barriers;
  u32 turn = 0;

  __device__ u32 stage() const { return memory + turn % stages * stage_bytes; }
  __device__ u32 parity() const { return turn / stages % 2; }
  __device__ Barrier filled() const { return {barriers + turn % stages * 16}; }
  __device__ Barrier emptied(u32 back = 0) const { return {barriers + (turn - back) % stages * 16 + 8}; }
};

/// Waits for the rest of the wave. Clusters that drift apart along a deep tile no longer find each other's
/// boxes in the L2 cache, and the power that the memory then draws slows the GEMM. The wait is short at most,
/// since nothing guarantees that the whole wave is running.
__device__ void keep_in_step(const Work& work, const Tile& at) {
  constexpr long long most_cycles = 20000;
  const auto wave_end = u32(2 * min((at.number / work.wave + 1) * work.wave, work.tiles));
  atomicAdd(work.started, 1);
  const volatile u32& started = *work.started;
  for (const long long begin = clock64(); started < wave_end && clock64() - begin < most_cycles;)
    __nanosleep(100);
}

__device__ void produce(const CUtensorMap& x, const CUtensorMap& y, const Work& work, Ring ring) {
  const int half = cluster_rank();
  for_each_tile(work, [&](const Tile& at) {
    if (work.started != nullptr) keep_in_step(work, at);
    for (int k = 0; k < work.boxes * hopper_box; k += hopper_box, ++ring.turn) {
      ring.emptied().wait(ring.parity() ^ 1);
      ring.filled().arrive_expecting(stage_bytes);
      load_box(ring.stage(), x, k, at.line, at.plane, ring.filled());
      load_box_for_both(ring.stage() + (1 + half) * box_bytes, y, k, at.position + half * hopper_box,
                        at.plane, ring.filled());
    }
  });
}

/// Among four neighbouring lanes, lane i's word j changes places with lane j's word i.
__device__ void transpose(u32 (&words)[4]) {
#pragma unroll
  for (int bit = 1; bit <= 2; ++bit) {
    const bool upper = (threadIdx.x & bit) != 0;
#pragma unroll
    for (int low = 0; low < 4; ++low) {
      if ((low & bit) != 0) continue;
      const u32 other = __shfl_xor_sync(~0U, upper ? words[low] : words[low + bit], bit);
      words[low] = upper ? other : words[low];
      words[low + bit] = upper ? words[low + bit] : other;
    }
  }
}

// A lane's sums are pairs, eight columns apart. Transposed with its neighbours', they are 16 bytes in a row:
// a thread has eight such pieces, two lines by four stretches of 64 columns.

__device__ constexpr int sum_index(int piece, int word, int byte) {
  return piece / 2 * 32 + word * 8 + byte / 2 * 4 + piece % 2 * 2 + byte % 2;
}

/// Of this thread's first sum.
__device__ int first_line(const Tile& at) { return at.line + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4; }

/// Null outside the matrix.
__device__ uint4* piece_address(const Planes& sums, const Tile& at, int piece) {
  const int line = first_line(at) + piece % 2 * 8;
  const int position = at.position + piece / 2 * 64 + threadIdx.x % 4 * 16;
  if (line >= sums.lines || position >= sums.length) return nullptr;
  return reinterpret_cast<uint4*>(sums.line(at.plane, line) + position);
}

/// Brings the residues that the tile will be added to into the L2 cache: 128 bytes for each thread.
__device__ void prefetch_targets(const Work& work, const Tile& at) {
  const int line = at.line + threadIdx.x / 2;
  const int position = at.position + threadIdx.x % 2 * 128;
  for (int t = 0; t < work.target_count; ++t) {
    const Target& target = work.targets[t];
    if (!target.first && line < target.sums.lines && position < target.sums.length)
      prefetch(target.sums.line(at.plane, line) + position);
  }
}

using Pieces = uint4[8];

__device__ void load_pieces(Pieces& old, const Target& target, const Tile& at) {
#pragma unroll
  for (int piece = 0; piece < 8; ++piece) {
    const uint4* address = target.first ? nullptr : piece_address(target.sums, at, piece);
    old[piece] = address != nullptr ? __ldcs(address) : uint4{};
  }
}

__device__ uint4 reduce_piece(const Sums& sums, int piece, const Modulus& modulus) {
  u32 words[4] = {};
#pragma unroll
  for (int i = 0; i < 16; ++i)
    words[i / 4] += modulus.reduce(sums[sum_index(piece, i / 4, i % 4)]) << i % 4 * 8;
  transpose(words);
  const auto [a, b, c, d] = words;
  return {__byte_perm(a, b, 0x5410), __byte_perm(c, d, 0x5410), __byte_perm(a, b, 0x7632),
          __byte_perm(c, d, 0x7632)};
}

/// The sum or the difference of two words of residues, two bytes at a time in halves of a register.
__device__ u32 add_residues(u32 old, u32 more, bool negative, u32 modulus) {
  const u32 twice = modulus * 0x10001;
  const auto add = [&](u32 bytes) {
    const u32 term = __byte_perm(more, 0, bytes);
    const u32 sum = __byte_perm(old, 0, bytes) + (negative ? twice - term : term);
    return __viaddmin_u16x2(sum, (0x10000 - modulus) * 0x10001, sum);
  };
  return __byte_perm(add(0x4240), add(0x4341), 0x6240);
}

__device__ void store_residues(const Sums& sums, const Work& work, const Tile& at, const Modulus modulus) {
  Pieces product;
  Pieces old;
#pragma unroll
  for (int piece = 0; piece < 8; ++piece) {
    // By now there are registers to spare, and the other pieces hide the loads.
    if (piece == 4) load_pieces(old, work.targets[0], at);
    product[piece] = reduce_piece(sums, piece, modulus);
  }
#pragma unroll 1
  for (int t = 0; t < work.target_count; ++t) {
    const Target& target = work.targets[t];
    Pieces next = {};
    if (t + 1 < work.target_count) load_pieces(next, work.targets[t + 1], at);
#pragma unroll
    for (int piece = 0; piece < 8; ++piece) {
      uint4 sum = product[piece];
      if (!target.first || target.negative) {
        const auto add = [&](u32 x, u32 y) { return add_residues(x, y, target.negative, modulus.value); };
        const uint4 was = old[piece];
        sum = {add(was.x, sum.x), add(was.y, sum.y), add(was.z, sum.z), add(was.w, sum.w)};
      }
      if (uint4* address = piece_address(target.sums, at, piece)) __stcs(address, sum);
      old[piece] = next[piece];
    }
  }
}

__device__ void store_magnitudes(const Sums& sums, const Target& target, const Tile& at) {
#pragma unroll
  for (int i = 0; i < 128; i += 2) {
    const int line = first_line(at) + i / 2 % 2 * 8;
    const int position = at.position + i / 4 * 8 + threadIdx.x % 4 * 2;
    if (line >= target.sums.lines || position >= target.sums.length) continue;
    auto* address = reinterpret_cast<uint2*>(target.sums.line(at.plane, line)) + position / 2;
    const uint2 old = target.first ? uint2{} : *address;
    *address = {min(old.x + sums[i], u32{saturated}), min(old.y + sums[i + 1], u32{saturated})};
  }
}

template <bool Magnitudes>
__device__ void consume(const Work& work, const ModulusTable& moduli, Ring ring) {
  constexpr int prefetch_ahead = 8;  // boxes
  const u32 lane = threadIdx.x % 32;
  const u32 own_lines = __shfl_sync(~0U, threadIdx.x / 128, 0) * (box_bytes / 2);
  const auto release_previous = [&] {  // in both blocks, since both write into it
    if (lane < 2) ring.emptied(1).arrive_in(lane);
  };
  for_each_tile(work, [&](const Tile& at) {
    Sums sums = {};
    pin(sums);
    for (int box = 0; box < work.boxes; ++box, ++ring.turn) {
      ring.filled().wait(ring.parity());
      begin_products();
#pragma unroll
      for (int k = 0; k < hopper_box; k += 32) {
        multiply_add(sums, describe(ring.stage() + own_lines + k), describe(ring.stage() + box_bytes + k));
      }
      commit_products();
      await_products<1>();
      if (box > 0) release_previous();
      if (!Magnitudes && box == max(work.boxes - prefetch_ahead, 0)) prefetch_targets(work, at);
    }
    await_products<0>();
    pin(sums);
    release_previous();
    if constexpr (Magnitudes) {
      store_magnitudes(sums, work.targets[0], at);
    } else {
      store_residues(sums, work, at, moduli.of[at.plane]);
    }
  });
}

template <bool Magnitudes>
__global__ __cluster_dims__(2, 1, 1) __launch_bounds__(32 * (consumer_warps + 1), 1) void multiply(
    const __grid_constant__ CUtensorMap x, const __grid_constant__ CUtensorMap y,
    const __grid_constant__ Work work, const __grid_constant__ ModulusTable moduli) {
  extern __shared__ std::byte memory[];
  __shared__ u64 barriers[2 * stages];
  const Ring ring{u32(round_up(__cvta_generic_to_shared(memory), 1024)),
                  u32(__cvta_generic_to_shared(barriers))};
  for (Ring each = ring; threadIdx.x == 0 && each.turn < stages; ++each.turn) {
    each.filled().init(1);
    each.emptied().init(2 * consumer_warps);
  }
  sync_cluster();
  if (__shfl_sync(~0U, threadIdx.x / 32, 0) < consumer_warps) {
    consume<Magnitudes>(work, moduli, ring);
  } else if (threadIdx.x % 32 == 0) {
    produce(x, y, work, ring);
  }
  sync_cluster();  // the other block may still arrive at our barriers
}

}  // namespace

void multiply_on_hopper(cudaStream_t stream, const CUtensorMap& x, const CUtensorMap& y,
                        const PlaneProduct& call, const ModulusTable& moduli, int multiprocessors) {
  // Shallow tiles are too short to be worth a launch each, and long stays keep a wave together.
  const int boxes_per_cluster = call.alone ? 4096 : 128;
  constexpr int boxes_in_cache = 64;  // of a wave's panels
  Work work{call.target_count, call.targets, int(call.x.length / hopper_box),
            int(ceil_div(call.x.lines, tile)), int(ceil_div(call.y.lines, tile))};
  if (call.wanted) {
    work.side = work.down;
    work.upper = *call.wanted == Triangle::upper;
    work.down = work.side / 2 * 2 + 1;
    work.across = (work.side + 1) / 2;
  }
  work.tiles = Index{work.down} * work.across * moduli.planes;
  work.wave = multiprocessors / 2;
  work.turns = std::max(boxes_per_cluster / work.boxes, 1);
  if (call.alone && work.boxes > boxes_in_cache) {
    work.started = reinterpret_cast<u32*>(call.workspace);
    cudaMemsetAsync(work.started, 0, sizeof(u32), stream);
  }
  const Index per_round = Index{work.wave} * work.turns;
  const Index clusters =
      work.tiles / per_round * work.wave + std::min<Index>(work.tiles % per_round, work.wave);
  const auto kernel = moduli.of[0].value == 0 ? multiply<true> : multiply<false>;
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  kernel<<<unsigned(2 * clusters), 32 * (consumer_warps + 1), shared_bytes, stream>>>(x, y, work, moduli);
}

}  // namespace gridgemm::detail::kernels
