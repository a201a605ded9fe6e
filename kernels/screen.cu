#include <algorithm>
#include <array>
#include <bit>
#include <cuda/atomic>
#include <utility>

#include "kernels/page_launch.hpp"

namespace gridgemm::detail::kernels {
namespace {

constexpr int threads = 512;
constexpr int tallest_band = 128;

/// A thread block. Each line of a band has threads / height of them.
template <class E>
class BlockCrew {
 public:
  /// `shared` holds threads + 3 * tallest_band sums. This is crew `number` of `count`.
  __device__ BlockCrew(RowSum* shared, int height, int number, int count)
      : shared_(shared), height_(height), number_(number), count_(count) {}

  template <class Work>
  __device__ void bands(Index lines, Work work) const {
    for (Index first = Index{number_} * height_; first < lines; first += Index{count_} * height_)
      work(Runs::range(first, min(Index{height_}, lines - first)));
  }

  template <class Weights>
  __device__ const RowSum* sum(int slot, const View& view, const Runs& band, Weights weights) const {
    constexpr int batch = 8;  // loads in flight
    const int lanes = threads / height_;
    const bool along = view.order == Order::row_major;  // neighbouring threads read neighbouring elements
    const int line = along ? threadIdx.x / lanes : threadIdx.x % height_;
    const int lane = along ? threadIdx.x % lanes : threadIdx.x / height_;
    const Index length = line < band.count ? view.cols.count : 0;
    const Index step = (along ? 1 : view.ld) * lanes;
    const E* next = elements<E>(view) + view.offset(band.start + (length > 0 ? line : 0), lane);
    RowSum total;
    const auto add = [&](const E& value, const Weight& weight) {
      total.add(value.conjugated_if(view.conjugate), weight);
    };
    Index j = lane;
    for (; j + (batch - 1) * lanes < length; j += batch * lanes) {
      E values[batch];
#pragma unroll
      for (int b = 0; b < batch; ++b, next += step) values[b] = *next;
#pragma unroll
      for (int b = 0; b < batch; ++b) add(values[b], weights(j + b * lanes));
    }
    for (; j < length; j += lanes, next += step) add(*next, weights(j));
    shared_[lane * height_ + line] = total;
    __syncthreads();
    for (int half = threads / 2; half >= height_; half /= 2) {
      if (threadIdx.x < half) shared_[threadIdx.x].merge(shared_[threadIdx.x + half]);
      __syncthreads();
    }
    RowSum* sums = shared_ + threads + slot * tallest_band;
    if (threadIdx.x < height_) sums[threadIdx.x] = shared_[threadIdx.x];
    __syncthreads();
    return sums;
  }

  template <class Work>
  __device__ void each(const Runs& band, Work work) const {
    if (threadIdx.x < band.count) work(band.start + threadIdx.x, int(threadIdx.x));
    __syncthreads();
  }

  static __device__ void raise(u64& target, u64 value) {
    if (value > target) atomicMax(reinterpret_cast<unsigned long long*>(&target), value);
  }

 private:
  RowSum* shared_;
  int height_;
  int number_;
  int count_;
};

constexpr int passes = 5;

/// How a pass is shared out. Blocks take tickets as they start, and those from `first` on have this pass,
/// with `blocks` of them to a page.
struct Shift {
  int height;
  int first;
  int blocks;
};

// One launch runs all the passes, as launches would cost more than a small product does. A block waits only
// for those with earlier tickets, which have started. Where a block is `alone`, it has all passes of its
// page.
template <class E>
__global__ __launch_bounds__(threads,
                             2) void run_passes(const __grid_constant__ PagedScreen pages,
                                                const __grid_constant__ std::array<Shift, passes> shifts,
                                                bool alone, ScreenCounters* counters) {
  __shared__ double shared[(threads + 3 * tallest_band) * sizeof(RowSum) / sizeof(double)];
  __shared__ u64 words[sizeof(Screen) / sizeof(u64)];
  __shared__ int ticket;
  auto& screen = reinterpret_cast<Screen&>(words);
  cuda::atomic_ref<int, cuda::thread_scope_device> finished(counters->finished);
  if (threadIdx.x == 0) ticket = alone ? blockIdx.x : atomicAdd(&counters->started, 1);
  if (threadIdx.x < std::size(words))
    words[threadIdx.x] = reinterpret_cast<const u64*>(&pages.first)[threadIdx.x];
  __syncthreads();
  int pass = alone ? 0 : passes - 1;
  while (ticket < shifts[pass].first) --pass;
  const Shift shift = shifts[pass];
  if (threadIdx.x == 0) pages.turn_to((ticket - shift.first) / shift.blocks, screen);
  while (threadIdx.x == 0 && pass > 0 && finished.load(cuda::memory_order_acquire) < shift.first)
    __nanosleep(100);
  __syncthreads();

  static_assert(ScreenPasses<E, BlockCrew<E>>::count == passes);
  do {
    BlockCrew<E> crew(reinterpret_cast<RowSum*>(shared), shifts[pass].height,
                      (ticket - shift.first) % shift.blocks, shift.blocks);
    ScreenPasses<E, BlockCrew<E>>(screen, crew).run(pass);
    __syncthreads();
  } while (alone && ++pass < passes);
  if (threadIdx.x == 0 && !alone && finished.fetch_add(1, cuda::memory_order_release) + 1 == gridDim.x)
    *counters = {};
}

}  // namespace

void screen(cudaStream_t stream, const PagedScreen& screen, ScreenCounters* counters) {
  constexpr Index ample_blocks = 256;
  constexpr Index least_work = 16384;  // elements for a block
  const Index m = screen.first.c.rows.count;
  const Index n = screen.first.c.cols.count;
  const Index k = screen.first.a.cols.count;
  const bool alone = screen.count >= 2 * ample_blocks;
  const Index per_page = alone ? 1 : ceil_div(ample_blocks, screen.count);
  const std::array<std::pair<Index, Index>, passes> sizes{{{n, k}, {k, n}, {m, n + k}, {n, k}, {1, 1}}};
  std::array<Shift, passes> shifts{};
  int tickets = 0;
  for (std::size_t pass = 0; const auto& [lines, length] : sizes) {
    const Index wanted = std::max(lines / per_page, least_work / std::max<Index>(length, 1));
    const auto height = int(
        std::bit_floor(std::uint64_t(std::clamp<Index>(std::min(wanted, 2 * lines - 1), 4, tallest_band))));
    const auto blocks = alone ? 1 : int(std::clamp<Index>(ceil_div(lines, height), 1, 8 * per_page));
    shifts.at(pass++) = {height, alone ? 0 : tickets, blocks};
    tickets = (alone ? 0 : tickets) + blocks * int(screen.count);
  }
  with_element(screen.first.c.type, [&]<class E>(E) {
    run_passes<E><<<tickets, threads, 0, stream>>>(screen, shifts, alone, counters);
  });
}

}  // namespace gridgemm::detail::kernels
