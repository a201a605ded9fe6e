#include <algorithm>
#include <bit>

#include "kernels/launch.hpp"

namespace gridgemm::detail::kernels {
namespace {

constexpr int threads = 512;
constexpr int tallest_band = 128;

/// A thread block. Each line of a band has threads / height of them.
template <class E>
class BlockCrew {
 public:
  /// `shared` holds threads + 3 * tallest_band sums.
  __device__ BlockCrew(RowSum* shared, int height) : shared_(shared), height_(height) {}

  template <class Work>
  __device__ void bands(Index lines, Work work) const {
    for (Index first = Index{blockIdx.x} * height_; first < lines; first += Index{gridDim.x} * height_)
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
    const E* next = elements<E>(view) + view.offset(band.start + line, lane);
    RowSum total;
    for (Index j = lane; j < length; j += batch * lanes) {
      E values[batch];
#pragma unroll
      for (int b = 0; b < batch; ++b, next += step) values[b] = j + b * lanes < length ? *next : E{};
#pragma unroll
      for (int b = 0; b < batch; ++b) {
        if (j + b * lanes < length)
          total.add(values[b].conjugated_if(view.conjugate), weights(j + b * lanes));
      }
    }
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
};

template <class E>
__global__ __launch_bounds__(threads) void run_passes(const __grid_constant__ Screen screen, int first,
                                                      int end, int height) {
  __shared__ double shared[(threads + 3 * tallest_band) * sizeof(RowSum) / sizeof(double)];
  BlockCrew<E> crew(reinterpret_cast<RowSum*>(shared), height);
  ScreenPasses<E, BlockCrew<E>> passes(screen, crew);
  for (int pass = first; pass < end; ++pass) passes.run(pass);
}

int band_height(Index wanted, int least) {
  return int(std::bit_floor(std::uint64_t(std::clamp<Index>(wanted, least, tallest_band))));
}

}  // namespace

// One block takes a small product through all the passes, which saves launches and leaves room for others.
void screen(cudaStream_t stream, const Screen& screen) {
  constexpr Index small = 300'000;  // elements
  constexpr Index ample_blocks = 256;
  const Index m = screen.c.rows.count;
  const Index n = screen.c.cols.count;
  const Index k = screen.a.cols.count;
  with_element(screen.c.type, [&]<class E>(E) {
    constexpr int passes = ScreenPasses<E, BlockCrew<E>>::count;
    if (m * k + 2 * k * n + m * n <= small) {
      return run_passes<E><<<1, threads, 0, stream>>>(screen, 0, passes, band_height(std::max(m, n), 8));
    }
    const Index lines[passes] = {n, k, m, n, 1};
    for (int pass = 0; pass < passes; ++pass) {
      const int height = band_height(lines[pass] / ample_blocks, 4);
      const auto blocks = unsigned(std::clamp<Index>(ceil_div(lines[pass], height), 1, 1 << 16));
      run_passes<E><<<blocks, threads, 0, stream>>>(screen, pass, pass + 1, height);
    }
  });
}

}  // namespace gridgemm::detail::kernels
