#include <cuda_bf16.h>

#include "kernels/residue/launch.hpp"
#include "kernels/residue/magnitudes.hpp"
#include "kernels/residue/split.hpp"
#include "kernels/tiles.cuh"

namespace gridgemm::detail::kernels {
namespace {

constexpr int lanes = 32;
constexpr int lines = 16;  // one for each warp
constexpr int group = 4;   // consecutive k per thread, which fill one word of each plane
constexpr int depth = lanes * group;

/// Neighbouring blocks read neighbouring memory.
Tiling tiling_of(const View& from, Index line_count, Index length) {
  return from.order == Order::column_major ? Tiling(line_count, length, lines, depth)
                                           : Tiling(length, line_count, depth, lines);
}

/// Calls work(line, k, elements) for each group of elements in this block's tiles, with that group of each of
/// `Count` quarters of the size of `to`. Beyond the operand they are zero. They pass through shared
/// memory, so that reads are coalesced in either order.
template <class E, int Count, class Work>
__device__ void for_each_group(const View& from, const Planes& to, const Quarters& quarters,
                               const Tiling& tiling, Work work) {
  __shared__ E tile[lines][depth + 1];
  const bool by_columns = from.order == Order::column_major;
  const int thread = threadIdx.y * lanes + threadIdx.x;
  const int inner = by_columns ? thread % lines : thread % depth;
  const int outer = by_columns ? thread / lines : thread / depth;
  const int stride = (by_columns ? depth : lines) / group;
  const Runs inners = by_columns ? from.rows : from.cols;
  const Runs outers = by_columns ? from.cols : from.rows;
  // Element l of a line is kept where the lanes that read it, four apart, meet no bank conflict.
  const auto place = [](int l) { return l % group * lanes + l / group; };

  tiling.for_each([&](Index down, Index across) {
    E values[Count][group];
#pragma unroll
    for (int q = 0; q < Count; ++q) {
      const Index first_line = quarters.terms[q].row * to.lines;
      const Index first_k = quarters.terms[q].col * to.length;
      const Index i = down + inner + (by_columns ? first_line : first_k);
      const Index o = across + outer + (by_columns ? first_k : first_line);
      const E* source = elements<E>(from) + inners.start + i + (outers.start + o) * from.ld;
      const Index left = i < inners.count ? outers.count - o : 0;
#pragma unroll
      for (int n = 0; n < group; ++n) values[q][n] = n * stride < left ? source[n * stride * from.ld] : E{};
    }
#pragma unroll
    for (int q = 0; q < Count; ++q) {
#pragma unroll
      for (int n = 0; n < group; ++n) {
        const int at = outer + n * stride;
        tile[by_columns ? inner : at][place(by_columns ? at : inner)] =
            values[q][n].conjugated_if(from.conjugate);
      }
      __syncthreads();
#pragma unroll
      for (int g = 0; g < group; ++g) values[q][g] = tile[threadIdx.y][g * lanes + threadIdx.x];
      __syncthreads();
    }
    const Index line = (by_columns ? down : across) + threadIdx.y;
    if (line < to.lines) work(line, (by_columns ? across : down) + group * threadIdx.x, values);
  });
}

__device__ u32 low_bytes(u32 a, u32 b, u32 c, u32 d) {
  return __byte_perm(__byte_perm(a, b, 0x40), __byte_perm(c, d, 0x40), 0x5410);
}

template <class E, int Words>
constexpr int resident_blocks = Words == 3 || sizeof(E) == 16 ? 2 : 3;

template <class E, int Words, int Count>
__global__ __launch_bounds__(lanes* lines, Count > 2 ? 2 : resident_blocks<E, Words>) void split_planes(
    const __grid_constant__ SplitCall call, const __grid_constant__ SplitTable table, Tiling tiling) {
  for_each_group<E, Count>(
      call.from, call.to, call.quarters, tiling, [&](Index line, Index k, const E(&mine)[Count][group]) {
        Integers<E, Words> x[group];
#pragma unroll
        for (int q = 0; q < Count; ++q) {
          const Quarters::Term term = call.quarters.terms[q];
          const int scale =
              call.lines.scale(call.lines[min(line + term.row * call.to.lines, call.from.rows.count - 1)]);
          if (call.shifts == nullptr) {  // so that the powers of two are made once
#pragma unroll
            for (int g = 0; g < group; ++g) x[g].add(term.sign, {mine[q][g], scale, call.lines});
          } else {
#pragma unroll
            for (int g = 0; g < group; ++g)
              x[g].add(term.sign,
                       {mine[q][g], scale + call.shift(term.col * call.to.length + k + g), call.lines});
          }
        }
        std::byte* target = call.to.line(0, line) + k;
#pragma unroll 2
        for (int p = 0; p < table.planes; ++p, target += call.to.plane) {
          const SplitTable::Plane& plane = table.of[p];
          *reinterpret_cast<u32*>(target) =
              low_bytes(x[0].residue(plane), x[1].residue(plane), x[2].residue(plane), x[3].residue(plane));
        }
        if (Count > 1 || !call.infinities) return;
        const auto kind = [&](int g) { return kind_of(mine[0][g].re()); };
        *reinterpret_cast<u32*>(target) = low_bytes(kind(0), kind(1), kind(2), kind(3));
      });
}

template <class E>
__global__ __launch_bounds__(lanes* lines) void magnitude_planes(const __grid_constant__ SplitCall call,
                                                                 int planes, Tiling tiling) {
  for_each_group<E, 1>(call.from, call.to, {}, tiling, [&](Index line, Index k, const E(&mine)[1][group]) {
    const int scale = call.lines[line].magnitude_scale;
    for (int p = 0; p < planes; ++p) {
      const auto byte = [&](int g) { return magnitude_byte(mine[0][g], scale + call.shift(k + g), p); };
      *reinterpret_cast<u32*>(call.to.line(p, line) + k) = low_bytes(byte(0), byte(1), byte(2), byte(3));
    }
  });
}

__global__ __launch_bounds__(lanes* lines) void round_lines(View from, Planes to, Tiling tiling) {
  using E = Element<float, false>;
  for_each_group<E, 1>(from, to, {}, tiling, [&](Index line, Index k, const E(&mine)[1][group]) {
    auto* target = reinterpret_cast<__nv_bfloat162*>(to.line(0, line) + 2 * k);
    target[0] = __floats2bfloat162_rn(mine[0][0].re(), mine[0][1].re());
    target[1] = __floats2bfloat162_rn(mine[0][2].re(), mine[0][3].re());
  });
}

}  // namespace

void split(cudaStream_t stream, const SplitCall& call, const SplitTable& table) {
  const Tiling tiling = tiling_of(call.from, call.to.lines, call.to.length);
  with_integers(call.from.type, table.words, [&]<class E, class Words>(E, Words) {
    const auto kernel =
        call.quarters.count == 2 ? split_planes<E, Words::value, 2> : split_planes<E, Words::value, 1>;
    if constexpr (!E::is_complex && Words::value < 3) {
      if (call.quarters.count == 4)
        return split_planes<E, Words::value, 4>
            <<<tiling.blocks(), dim3(lanes, lines), 0, stream>>>(call, table, tiling);
    }
    kernel<<<tiling.blocks(), dim3(lanes, lines), 0, stream>>>(call, table, tiling);
  });
}

void take_magnitudes(cudaStream_t stream, const SplitCall& call, int planes) {
  const Tiling tiling = tiling_of(call.from, call.to.lines, call.to.length);
  with_element(call.from.type, [&]<class E>(E) {
    magnitude_planes<E><<<tiling.blocks(), dim3(lanes, lines), 0, stream>>>(call, planes, tiling);
  });
}

void round_to_bf16(cudaStream_t stream, const View& from, const Planes& to) {
  const Tiling tiling = tiling_of(from, to.lines, to.length / 2);
  round_lines<<<tiling.blocks(), dim3(lanes, lines), 0, stream>>>(from, to, tiling);
}

}  // namespace gridgemm::detail::kernels
