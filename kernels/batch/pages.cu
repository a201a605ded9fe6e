#include <bit>

#include "kernels/batch/launch.hpp"
#include "kernels/tiles.cuh"

namespace gridgemm::detail::kernels {
namespace {

constexpr int threads = 256;
constexpr Index most_blocks = Index{1} << 30;

int lanes_for(Index length, int most) {
  return int(std::bit_ceil(std::uint64_t(std::min<Index>(length, most))));
}

/// Covers pages with their lines, in stretches. A block takes neighbouring lines, so that an operand in the
/// other order is read in whole sectors too.
struct PageCover {
  static constexpr Index stretch = 256;

  explicit PageCover(const Pages& pages)
      : along(pages.along_rows()),
        length(along ? pages.cols : pages.rows),
        per_page(along ? pages.rows : pages.cols),
        lines(per_page * pages.count),
        lanes(lanes_for(length, 32)),
        stretches(ceil_div(length, stretch)),
        count(stretches * ceil_div(lines, threads / lanes)) {}

  [[nodiscard]] unsigned blocks() const { return unsigned(std::min(count, most_blocks)); }

  /// Calls visit(page, i, j).
  template <class Visit>
  __device__ void for_each(Visit visit) const {
    for (Index block = blockIdx.x; block < count; block += gridDim.x) {
      const Index line = block / stretches * (threads / lanes) + threadIdx.x / lanes;
      if (line >= lines) continue;
      const Index page = line / per_page;
      const Index in_page = line - page * per_page;
      const Index first = block % stretches * stretch;
      const Index end = min(first + stretch, length);
      for (Index at = first + threadIdx.x % lanes; at < end; at += lanes)
        visit(page, along ? in_page : at, along ? at : in_page);
    }
  }

  bool along;
  Index length;
  Index per_page;
  Index lines;
  int lanes;
  Index stretches;
  Index count;
};

template <class E>
__global__ void gather_entries(const __grid_constant__ Gathering work, PageCover cover) {
  cover.for_each([&](Index page, Index i, Index j) { gather_entry<E>(work, page, i, j); });
}

/// Whether it only scales and adds matrices of one type, whose columns are contiguous and long.
bool is_plain_sum(const Gathering& work) {
  const auto plain = [&](const Pages& pages) {
    return pages.data != nullptr && pages.type == work.to.type && pages.row_step == 1 &&
           pages.row_list == nullptr;
  };
  return work.to.count == 1 && work.to.rows >= PageCover::stretch && plain(work.to) && plain(work.from) &&
         (work.added.data == nullptr || plain(work.added)) && work.weights.data == nullptr && !work.mirrors &&
         work.nonfinite == nullptr && work.out_of_range == nullptr;
}

/// The same bits as gather_entries gives, which has too few loads in flight to keep the memory busy.
template <class E>
__global__ void sum_columns(const __grid_constant__ Gathering work, Tiling tiling) {
  constexpr int lanes = 32;
  constexpr int batch = PageCover::stretch / lanes;
  const bool adds = work.added.data != nullptr;
  tiling.for_each([&](Index row, Index col) {
    const Index i = row + threadIdx.x % lanes;
    const Index j = col + threadIdx.x / lanes;
    if (j >= work.to.cols) return;
    const auto start = [&](const Pages& pages) {
      return reinterpret_cast<E*>(pages.data) + i + j * pages.col_step;
    };
    E from[batch];
    E added[batch];
#pragma unroll
    for (int b = 0; b < batch; ++b) {
      const bool inside = i + b * lanes < work.to.rows;
      from[b] = inside ? start(work.from)[b * lanes] : E{};
      added[b] = inside && adds ? start(work.added)[b * lanes] : E{};
    }
#pragma unroll
    for (int b = 0; b < batch; ++b) {
      E value = scaled(work.alpha, from[b].conjugated_if(work.from.conjugate));
      const E old = scaled(work.beta, added[b].conjugated_if(work.added.conjugate));
      if (adds) value = E::of(value.re() + old.re(), value.im() + old.im());
      if (i + b * lanes < work.to.rows) start(work.to)[b * lanes] = value;
    }
  });
}

/// Merges the totals of threads whose `slot`s are equal modulo `width`, for the thread whose slot is below
/// it.
__device__ Total merged(const Total& own, int slot, int width) {
  __shared__ double memory[threads * sizeof(Total) / sizeof(double)];
  Total* totals = reinterpret_cast<Total*>(memory);
  __syncthreads();
  totals[slot] = own;
  for (int half = blockDim.x / 2; half >= width; half /= 2) {
    __syncthreads();
    if (slot < half) totals[slot].merge(totals[slot + half]);
  }
  return totals[slot];
}

/// A block takes `width` columns of one strip of a page. Each strip has two rows of work.to.
template <class E, bool scales>
__global__ void total_strips(const __grid_constant__ Totalling work, Index strips, int width) {
  constexpr int batch = scales ? 1 : 8;  // loads in flight
  __builtin_assume(work.scale.has_value() == scales);
  const Pages& from = work.from;
  const int height = threads / width;
  const int column = from.along_rows() ? threadIdx.x % width : threadIdx.x / height;
  const int lane = from.along_rows() ? threadIdx.x / width : threadIdx.x % height;
  const Index bands = ceil_div(from.cols, width);
  const Index strip_rows = ceil_div(from.rows, strips);
  for (Index block = blockIdx.x; block < bands * strips * work.to.count; block += gridDim.x) {
    const Index j = block % bands * width + column;
    const Index strip = block / bands % strips;
    const Index page = block / bands / strips;
    const Index end = j < from.cols ? min((strip + 1) * strip_rows, from.rows) : 0;
    Total total;
    Index i = strip * strip_rows + lane;
    for (; i + (batch - 1) * height < end; i += batch * height) {
      E entries[batch];
#pragma unroll
      for (int b = 0; b < batch; ++b) entries[b] = narrowed<E>(from, page, i + b * height, j);
#pragma unroll
      for (int b = 0; b < batch; ++b) total.add(entries[b], work, page, i + b * height);
    }
    for (; i < end; i += height) total.add(narrowed<E>(from, page, i, j), work, page, i);
    total = merged(total, lane * width + column, width);
    if (lane == 0 && j < from.cols) total.write(work.to, work.adds, page, 2 * strip, j);
  }
}

}  // namespace

void run(cudaStream_t stream, const Gathering& work) {
  if (is_plain_sum(work)) {
    const Tiling tiling(work.to.rows, work.to.cols, PageCover::stretch, threads / 32);
    return with_element(work.to.type, [&]<class E>(E) {
      sum_columns<E><<<tiling.blocks(), threads, 0, stream>>>(work, tiling);
    });
  }
  const PageCover cover(work.to);
  with_element(work.to.type,
               [&]<class E>(E) { gather_entries<E><<<cover.blocks(), threads, 0, stream>>>(work, cover); });
}

void run(cudaStream_t stream, const Totalling& work) {
  constexpr Index ample_blocks = 2048;
  const Pages& from = work.from;
  const int width = from.along_rows()
                        ? lanes_for(from.cols, 32)
                        : std::min(lanes_for(from.cols, threads), threads / lanes_for(from.rows, 32));
  const Index bands = work.to.count * ceil_div(from.cols, width);
  const Index room = work.workspace_bytes / (2 * work.to.count * from.cols * size_of(work.to.type));
  const Index strips =
      std::max<Index>(std::min({ample_blocks / bands, from.rows * width / (16 * threads), room}), 1);
  Totalling first = work;
  if (strips > 1) {
    first.to =
        Pages::dense(work.workspace, work.to.type, work.to.count, 2 * strips, from.cols, Order::row_major);
    first.adds = false;
  }
  with_element(from.type, [&]<class E>(E) {
    const auto kernel = work.scale ? total_strips<E, true> : total_strips<E, false>;
    kernel<<<unsigned(std::min(bands * strips, most_blocks)), threads, 0, stream>>>(first, strips, width);
  });
  if (strips > 1) run(stream, Totalling{.to = work.to, .from = first.to, .adds = work.adds});
}

}  // namespace gridgemm::detail::kernels
