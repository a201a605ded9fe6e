#include <cuda_bf16.h>

#include "kernels/residue/launch.hpp"
#include "kernels/residue/magnitudes.hpp"
#include "kernels/residue/split.hpp"

// A thread takes a group of one line's elements, and writes their bytes side by side in each plane. The order
// of k cannot matter as long as both operands have the same, so a group is every n-th element of a stretch of
// 128. Reads then fill whole sectors in either order of the operand, and nothing passes through shared
// memory.

namespace gridgemm::detail::kernels {
namespace {

constexpr int threads = 256;
constexpr int stretch = 128;
constexpr int stretches_together = 4;  // in neighbouring blocks, so that their writes share pages of memory

template <int Group>
struct Place {
  static constexpr int threads_per_line = stretch / Group;
  static constexpr int lines = threads / threads_per_line;  ///< of a block

  Index line;
  Index start;  ///< of the stretch
  int group;

  static unsigned blocks(const View& from, Index line_count, Index length) {
    const Index stretches =
        from.order == Order::column_major ? round_up(length / stretch, stretches_together) : length / stretch;
    return unsigned(ceil_div(line_count, lines) * stretches);
  }

  /// Neighbouring threads, and neighbouring blocks, read neighbouring memory.
  __device__ Place(const View& from, Index line_count, Index length) {
    const u32 thread = threadIdx.x;
    if (from.order == Order::column_major) {
      const auto down = u32(ceil_div(line_count, lines));
      const u32 patch = blockIdx.x / stretches_together;
      line = Index{patch % down} * lines + thread / (8 * threads_per_line) * 8 + thread % 8;
      start = Index{patch / down * stretches_together + blockIdx.x % stretches_together} * stretch;
      group = thread / 8 % threads_per_line;
    } else {
      const auto across = u32(length / stretch);
      line = Index{blockIdx.x / across} * lines + thread / threads_per_line;
      start = Index{blockIdx.x % across} * stretch;
      group = thread % threads_per_line;
    }
  }

  /// Of element g.
  __device__ Index k(int g) const { return start + group + g * threads_per_line; }

  __device__ std::byte* target(const Planes& to, int bytes = 1) const {
    return to.line(0, line) + (start + group * Group) * bytes;
  }

  /// From that many lines and k further on. Beyond the operand they are zero.
  template <class E>
  __device__ void load(const View& from, E (&values)[Group], Index more_lines = 0, Index more_k = 0) const {
    const bool by_columns = from.order == Order::column_major;
    const Index i = from.rows.start + line + more_lines;
    const Index l = from.cols.start + k(0) + more_k;
    const E* source = elements<E>(from) + (by_columns ? i + l * from.ld : i * from.ld + l);
    const Index stride = threads_per_line * (by_columns ? from.ld : 1);
    const int left = line + more_lines < from.rows.count ? int(from.cols.count - k(0) - more_k) : 0;
#pragma unroll
    for (int g = 0; g < Group; ++g, source += stride)
      values[g] = g * threads_per_line < left ? source->conjugated_if(from.conjugate) : E{};
  }
};

/// Stores the low byte of word(g), for each g of a group.
template <int Group, class Word>
__device__ void store_bytes(std::byte* target, Word word) {
  struct alignas(Group) {
    u32 words[Group / 4];
  } packed;
#pragma unroll
  for (int g = 0; g < Group; g += 4) {
    packed.words[g / 4] = __byte_perm(__byte_perm(word(g), word(g + 1), 0x40),
                                      __byte_perm(word(g + 2), word(g + 3), 0x40), 0x5410);
  }
  *reinterpret_cast<decltype(packed)*>(target) = packed;
}

/// As many elements as fit in the registers with their integers.
template <class E, int Words>
constexpr int group_of = std::max(sizeof(E), sizeof(Integers<E, Words>)) <= 8 ? 16 : 8;

template <class E, int Words>
__global__ __launch_bounds__(threads, sizeof(E) + sizeof(Integers<E, Words>) <= 8 ? 3 : 2) void split_planes(
    const __grid_constant__ SplitCall call, const __grid_constant__ SplitTable table) {
  constexpr int group = group_of<E, Words>;
  const Place<group> place(call.from, call.to.lines, call.to.length);
  if (place.line >= call.to.lines || place.start >= call.to.length) return;

  Integers<E, Words> x[group];
#pragma unroll 1
  for (int q = 0; q < call.quarters.count; ++q) {
    const auto [row, col, sign] = call.quarters.terms[q];
    E values[group];
    place.load(call.from, values, row * call.to.lines, col * call.to.length);
    const int scale =
        call.lines.scale(call.lines[min(place.line + row * call.to.lines, call.from.rows.count - 1)]);
    if (call.shifts == nullptr) {  // so that the powers of two are made once
#pragma unroll
      for (int g = 0; g < group; ++g) x[g].add(values[g], sign, scale, call.lines);
    } else {
#pragma unroll
      for (int g = 0; g < group; ++g)
        x[g].add(values[g], sign, scale + call.shift(col * call.to.length + place.k(g)), call.lines);
    }
  }
  std::byte* target = place.target(call.to);
#pragma unroll 1
  for (int p = 0; p < table.planes; ++p, target += call.to.plane) {
    const SplitTable::Plane plane = table.of[p];
    store_bytes<group>(target, [&](int g) { return x[g].residue(plane); });
  }
  if (E::is_complex || !call.infinities) return;
  E values[group];
  place.load(call.from, values);
  store_bytes<group>(target, [&](int g) { return kind_of(values[g].re()); });
}

template <class E>
__global__ __launch_bounds__(threads) void magnitude_planes(const __grid_constant__ SplitCall call,
                                                            int planes) {
  const Place<8> place(call.from, call.to.lines, call.to.length);
  if (place.line >= call.to.lines || place.start >= call.to.length) return;
  E values[8];
  place.load(call.from, values);
  const int scale = call.lines[place.line].magnitude_scale;
  for (int p = 0; p < planes; ++p) {
    store_bytes<8>(place.target(call.to) + p * call.to.plane,
                   [&](int g) { return magnitude_byte(values[g], scale + call.shift(place.k(g)), p); });
  }
}

__global__ __launch_bounds__(threads) void round_lines(View from, Planes to) {
  const Place<8> place(from, to.lines, to.length / 2);
  if (place.line >= to.lines || place.start >= to.length / 2) return;
  Element<float, false> values[8];
  place.load(from, values);
  const auto pair = [&](int g) {
    return same_bits<u32>(__floats2bfloat162_rn(values[g].re(), values[g + 1].re()));
  };
  *reinterpret_cast<uint4*>(place.target(to, 2)) = {pair(0), pair(2), pair(4), pair(6)};
}

}  // namespace

void split(cudaStream_t stream, const SplitCall& call, const SplitTable& table) {
  with_integers(call.from.type, table.words, [&]<class E, class Words>(E, Words) {
    const unsigned blocks =
        Place<group_of<E, Words::value>>::blocks(call.from, call.to.lines, call.to.length);
    split_planes<E, Words::value><<<blocks, threads, 0, stream>>>(call, table);
  });
}

void take_magnitudes(cudaStream_t stream, const SplitCall& call, int planes) {
  with_element(call.from.type, [&]<class E>(E) {
    magnitude_planes<E>
        <<<Place<8>::blocks(call.from, call.to.lines, call.to.length), threads, 0, stream>>>(call, planes);
  });
}

void round_to_bf16(cudaStream_t stream, const View& from, const Planes& to) {
  round_lines<<<Place<8>::blocks(from, to.lines, to.length / 2), threads, 0, stream>>>(from, to);
}

}  // namespace gridgemm::detail::kernels
