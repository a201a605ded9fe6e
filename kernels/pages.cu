#include <bit>

#include "kernels/page_launch.hpp"

namespace gridgemm::detail::kernels {
namespace {

constexpr int threads = 256;
constexpr Index most_blocks = Index{1} << 30;

int lanes_for(Index length, int most) {
  return int(std::bit_ceil(std::uint64_t(std::min<Index>(length, most))));
}

/// Covers pages with their lines, in stretches. A block takes neighbouring lines, so that an operand in the
/// other order is read in whole sectors too.
struct Sweep {
  static constexpr Index stretch = 256;

  explicit Sweep(const Pages& pages)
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
__global__ void gather_entries(const __grid_constant__ Gathering work, Sweep sweep) {
  sweep.for_each([&](Index page, Index i, Index j) { gather_entry<E>(work, page, i, j); });
}

__global__ void audit_entries(const __grid_constant__ Gathering work, Sweep sweep, Index* fault) {
  sweep.for_each([&](Index page, Index i, Index j) { audit_entry(work, page, i, j, fault); });
}

/// Merges the sums of threads whose `slot`s are equal modulo `width`, for the thread whose slot is below it.
template <int most_threads, class Sum>
__device__ Sum merged(const Sum& own, int slot, int width) {
  __shared__ double memory[most_threads * sizeof(Sum) / sizeof(double)];
  Sum* sums = reinterpret_cast<Sum*>(memory);
  __syncthreads();
  sums[slot] = own;
  for (int half = blockDim.x / 2; half >= width; half /= 2) {
    __syncthreads();
    if (slot < half) sums[slot].merge(sums[slot + half]);
  }
  return sums[slot];
}

/// A block takes `width` columns of one of the to.rows strips of a page.
template <class E>
__global__ void total_strips(const __grid_constant__ Pages from, const __grid_constant__ Pages to,
                             bool squares, int width) {
  constexpr int batch = 8;  // loads in flight
  const int height = threads / width;
  const int column = from.along_rows() ? threadIdx.x % width : threadIdx.x / height;
  const int lane = from.along_rows() ? threadIdx.x / width : threadIdx.x % height;
  const Index bands = ceil_div(from.cols, width);
  const Index strip_rows = ceil_div(from.rows, to.rows);
  for (Index block = blockIdx.x; block < bands * to.rows * to.count; block += gridDim.x) {
    const Index j = block % bands * width + column;
    const Index strip = block / bands % to.rows;
    const Index page = block / bands / to.rows;
    const Index end = j < from.cols ? min((strip + 1) * strip_rows, from.rows) : 0;
    Tally tally;
    Index i = strip * strip_rows + lane;
    for (; i + (batch - 1) * height < end; i += batch * height) {
      E entries[batch];
#pragma unroll
      for (int b = 0; b < batch; ++b) entries[b] = narrowed<E>(from, page, i + b * height, j);
#pragma unroll
      for (int b = 0; b < batch; ++b) tally.add(entries[b], squares);
    }
    for (; i < end; i += height) tally.add(narrowed<E>(from, page, i, j), squares);
    tally = merged<threads>(tally, lane * width + column, width);
    if (lane == 0 && j < from.cols) tally.put(to, page, strip, j);
  }
}

constexpr int auditors = 1024;

/// A block takes a column.
__global__ __launch_bounds__(auditors) void audit_totals(const __grid_constant__ Totalling work,
                                                         Index* fault) {
  for (Index block = blockIdx.x; block < work.to.count * work.to.cols; block += gridDim.x) {
    const Index page = block / work.to.cols;
    const Index j = block % work.to.cols;
    RowSum sum;
#pragma unroll 4
    for (Index i = threadIdx.x; i < work.from.rows; i += blockDim.x) add_to_audit(sum, work, page, i, j);
    sum = merged<auditors>(sum, threadIdx.x, 1);
    if (threadIdx.x == 0) audit_total(sum, work, page, j, fault);
  }
}

}  // namespace

void run(cudaStream_t stream, const Gathering& work) {
  const Sweep sweep(work.to);
  with_element(work.to.type,
               [&]<class E>(E) { gather_entries<E><<<sweep.blocks(), threads, 0, stream>>>(work, sweep); });
}

void audit(cudaStream_t stream, const Gathering& work, Index* fault) {
  const Sweep sweep(work.to);
  audit_entries<<<sweep.blocks(), threads, 0, stream>>>(work, sweep, fault);
}

void run(cudaStream_t stream, const Totalling& work) {
  constexpr Index ample_blocks = 2048;
  const Pages& from = work.from;
  const int width = from.along_rows()
                        ? lanes_for(from.cols, 32)
                        : std::min(lanes_for(from.cols, threads), threads / lanes_for(from.rows, 32));
  const Index bands = from.count * ceil_div(from.cols, width);
  const Index room = work.workspace_bytes / (from.count * from.cols * size_of(work.to.type));
  const Index strips =
      std::max<Index>(std::min({ample_blocks / bands, from.rows * width / (16 * threads), room}), 1);
  const Pages to = strips == 1 ? work.to
                               : Pages::dense(work.workspace, work.to.type, from.count, strips, from.cols,
                                              Order::row_major);
  with_element(from.type, [&]<class E>(E) {
    total_strips<E><<<unsigned(std::min(bands * strips, most_blocks)), threads, 0, stream>>>(
        from, to, work.squares, width);
  });
  if (strips > 1) run(stream, Totalling{work.to, to});
}

void audit(cudaStream_t stream, const Totalling& work, Index* fault) {
  const auto blocks = unsigned(std::min(work.to.count * work.to.cols, most_blocks));
  audit_totals<<<blocks, lanes_for(ceil_div(work.from.rows, 8), auditors), 0, stream>>>(work, fault);
}

}  // namespace gridgemm::detail::kernels
