#include <bit>
#include <cstring>
#include <cuda/atomic>

#include "kernels/check/steps.hpp"
#include "kernels/launch.hpp"
#include "kernels/warp.cuh"

// One launch runs many steps, as a launch for each would cost more than a small product does. The work is cut
// into tickets, which the blocks take in order. A block waits only for earlier tickets, whose blocks are
// running.

namespace gridgemm::detail::kernels {
namespace {

constexpr int most_threads = 512;
constexpr int warp = 32;
constexpr int lines_per_thread = 4;  // which share each load of a weight

struct Atomics {
  static __device__ void raise(u64& target, u64 value) {
    if (value > target) atomicMax(reinterpret_cast<unsigned long long*>(&target), value);
  }

  static __device__ void merge(Sum& total, const Sum& part) {
    atomicAdd(&total.value.re, part.value.re);
    if (part.value.im != 0) atomicAdd(&total.value.im, part.value.im);
    atomicAdd(&total.size, part.size);
    // Doubles that are not negative sort as their bits do.
    if (part.largest > 0)
      atomicMax(reinterpret_cast<long long*>(&total.largest), __double_as_longlong(part.largest));
    if (part.nonfinite != 0) atomicAdd(&total.nonfinite, part.nonfinite);
    if (part.met != 0) atomicOr(&total.met, part.met);
  }
};

/// How a step is shared out. In a MatVec, `lanes` threads of a warp share a bundle of lines, and a warp takes
/// `terms` of each of its lines.
struct Stage {
  int kind;    ///< its index in Step
  int offset;  ///< in Program::steps
  int first;   ///< ticket
  int after;   ///< how many tickets must be finished before it starts
  int lanes;
  int terms;  ///< for the other steps: entries for each thread
  bool along;
};

struct Program {
  int count = 0;
  int tickets = 0;
  Stage stages[20];
  alignas(8) std::byte steps[3200];
};

template <class E, bool squares>
__device__ void multiply(const MatVec& step, const Stage& stage, Index item) {
  constexpr int batch = E::is_complex ? 2 : 4;  // loads in flight for each line
  const int lanes = stage.lanes;
  const int height = warp / lanes;
  const Index per_page = ceil_div(step.count, lines_per_thread);
  const Index warps = ceil_div(step.pages * per_page, height);
  const Index begin = item / warps * stage.terms;
  if (begin >= step.length()) return;
  const int length = int(min(Index{stage.terms}, step.length() - begin));
  const int lane = stage.along ? threadIdx.x % lanes : threadIdx.x % warp / height;
  const Index bundle =
      item % warps * height + (stage.along ? threadIdx.x % warp / lanes : threadIdx.x % height);

  // Threads and lines past the end repeat others, so that the loop has no branch for them.
  const Index page = min(bundle / per_page, step.pages - 1);
  const Index first_line = bundle % per_page;
  const E* lines[lines_per_thread];
#pragma unroll
  for (int r = 0; r < lines_per_thread; ++r) {
    lines[r] = reinterpret_cast<const E*>(step.matrix.data) +
               step.line_offset(page, min(first_line + r * per_page, step.count - 1));
  }
  const Weight* weights = step.weights.exists() ? &step.weights(page, begin) : nullptr;

  Sum sums[lines_per_thread];
  for (int j = lane; j < length; j += batch * lanes) {
    E values[batch][lines_per_thread];
    Weight factors[batch];
#pragma unroll
    for (int b = 0; b < batch; ++b) {
      const int term = min(j + b * lanes, length - 1);
      const Index offset = step.term_offset(begin + term);
#pragma unroll
      for (int r = 0; r < lines_per_thread; ++r) values[b][r] = lines[r][offset];
      factors[b] = squares || weights == nullptr ? Weight::one() : weights[term];
    }
#pragma unroll
    for (int b = 0; b < batch; ++b) {
      if (j + b * lanes >= length) break;
#pragma unroll
      for (int r = 0; r < lines_per_thread; ++r) {
        if constexpr (squares) {
          sums[r].add_square(values[b][r]);
        } else {
          sums[r].add(values[b][r].conjugated_if(step.matrix.conjugate), factors[b], step.floor);
        }
      }
    }
  }

#pragma unroll
  for (int r = 0; r < lines_per_thread; ++r) {
    merge_over_lanes(sums[r], lanes, stage.along ? 1 : height);
    const Index line = first_line + r * per_page;
    if (lane != 0 || line >= step.count || bundle >= step.pages * per_page) continue;
    step.adds ? Atomics::merge(step.sums(page, line), sums[r]) : void(step.sums(page, line) = sums[r]);
  }
}

template <class E>
__device__ void multiply(const MatVec& step, const Stage& stage, Index item) {
  step.squares ? multiply<E, true>(step, stage, item) : multiply<E, false>(step, stage, item);
}

__device__ void run(const MatVec& step, const Stage& stage, int ticket) {
  const Index item = Index{ticket} * (blockDim.x / warp) + threadIdx.x / warp;
  switch (step.matrix.type) {
    case Type::f32:
      return multiply<Element<float, false>>(step, stage, item);
    case Type::f64:
      return multiply<Element<double, false>>(step, stage, item);
    case Type::c64:
      return multiply<Element<float, true>>(step, stage, item);
    case Type::c128:
      return multiply<Element<double, true>>(step, stage, item);
  }
}

template <class Each>
__device__ void run(const Each& step, const Stage& stage, int ticket) {
  const Index each = Index{stage.terms} * blockDim.x;
  const Index end = min((ticket + 1) * each, step.pages * step.count);
  for (Index at = ticket * each + threadIdx.x; at < end; at += blockDim.x) {
    const Index page = step.pages == 1 ? 0 : at / step.count;
    step(page, at - page * step.count, Atomics{});
  }
}

template <int kind = 0>
__device__ void run_stage(const std::byte* step, const Stage& stage, int ticket) {
  if (stage.kind == kind)
    return run(*reinterpret_cast<const std::variant_alternative_t<kind, Step>*>(step), stage, ticket);
  if constexpr (kind + 1 < std::variant_size_v<Step>) run_stage<kind + 1>(step, stage, ticket);
}

__global__ __launch_bounds__(most_threads, 1) void run_program(const __grid_constant__ Program program,
                                                               CheckCounters* counters) {
  __shared__ int ticket;
  cuda::atomic_ref<int, cuda::thread_scope_device> finished(counters->finished);
  const auto wait_for = [&](int count) {
    while (finished.load(cuda::memory_order_acquire) < count) __nanosleep(100);
  };
  for (int at = 0, waited = 0;;) {
    if (threadIdx.x == 0) ticket = atomicAdd(&counters->started, 1);
    __syncthreads();
    const int mine = ticket;
    if (mine >= program.tickets) break;
    while (at + 1 < program.count && mine >= program.stages[at + 1].first) ++at;
    const Stage& stage = program.stages[at];
    if (stage.after > waited) {
      waited = stage.after;
      if (threadIdx.x == 0) wait_for(waited);
      __syncthreads();
    }
    run_stage(program.steps + stage.offset, stage, mine - stage.first);
    __syncthreads();
    if (threadIdx.x == 0) finished.fetch_add(1, cuda::memory_order_release);
  }
  if (threadIdx.x == 0 && ticket == program.tickets + int(gridDim.x) - 1) {
    wait_for(program.tickets);
    *counters = {};
  }
}

int power_above(Index count, int most) { return int(std::bit_ceil(u64(std::clamp<Index>(count, 1, most)))); }

/// Packs steps into programs, and launches each when it is full.
class Launcher {
 public:
  Launcher(cudaStream_t stream, CheckCounters* counters, int multiprocessors, double bytes_per_second)
      : stream_(stream), counters_(counters) {
    // A multiprocessor alone should read this fast, which is a few times its share of the memory's rate. So a
    // few that are full cost a GEMM beside them less than all would.
    constexpr double alone = 50e9;
    const int needed = int(std::min(std::ceil(bytes_per_second / alone), 1e6));
    const bool narrow = needed > 0 && needed < multiprocessors / 4;
    threads_ = narrow ? most_threads : most_threads / 2;
    blocks_ = narrow ? needed : 2 * multiprocessors;
  }

  template <class Each>
  void add(const Each& step) {
    const Index entries = step.pages * step.count;
    const auto each = int(std::clamp<Index>(entries / (Index{threads_} * blocks_), 1, 16));
    add(step, {.terms = each}, ceil_div(entries, Index{each} * threads_), false);
  }

  void add(MatVec step) {
    constexpr Index ample_threads = 32768;
    const Index length = step.length();
    const Index bundles = step.pages * ceil_div(step.count, lines_per_thread);
    const Index to_fill = ceil_div(ample_threads, bundles);
    // Few lanes need few shuffles, but a short step is quickest with many. Each load takes whole sectors.
    const Index wanted =
        step.along() ? std::max({length / 16, 32 / size_of(step.matrix.type), to_fill})
                     : std::max<Index>(warp / bundles, length <= 256 ? std::min<Index>(to_fill, 8) : 1);
    const int lanes = power_above(std::min(wanted, length), warp);
    const Index warps = ceil_div(bundles, warp / lanes);
    const int terms = 64 * lanes;
    if (length > terms && !std::exchange(step.adds, true)) {
      add(Clear{{step.pages, step.count}, step.sums});
      step.independent = false;
    }
    add(step, {.lanes = lanes, .terms = terms, .along = step.along()},
        ceil_div(warps * ceil_div(length, terms), threads_ / warp), step.independent);
  }

  void launch() {
    if (program_.count > 0)
      run_program<<<std::min(blocks_, most_), threads_, 0, stream_>>>(program_, counters_);
    program_.count = program_.tickets = used_ = most_ = 0;
  }

 private:
  template <class Each>
  void add(const Each& step, Stage stage, Index tickets, bool independent) {
    if (program_.count == std::ssize(program_.stages) || used_ + sizeof step > sizeof program_.steps)
      launch();
    stage.kind = int(Step(std::in_place_type<Each>).index());
    stage.offset = used_;
    stage.first = program_.tickets;
    stage.after = independent && program_.count > 0 ? program_.stages[program_.count - 1].after : stage.first;
    std::memcpy(program_.steps + used_, &step, sizeof step);
    used_ += int(sizeof step);
    program_.stages[program_.count++] = stage;
    program_.tickets += int(tickets);
    // Twice a stage's tickets, so that the blocks of the next one are already waiting.
    most_ = std::min(std::max(most_, 2 * (program_.tickets - stage.after)), 1 << 20);
  }

  cudaStream_t stream_;
  CheckCounters* counters_;
  int threads_;
  int blocks_;
  Program program_;
  int used_ = 0;
  int most_ = 0;  ///< blocks that can be of use
};

}  // namespace

void check(cudaStream_t stream, const CheckSteps& steps, CheckCounters* counters, int multiprocessors) {
  Launcher launcher(stream, counters, multiprocessors, steps.bytes_per_second);
  for (const Step& step : steps.all) std::visit([&](const auto& each) { launcher.add(each); }, step);
  launcher.launch();
}

}  // namespace gridgemm::detail::kernels
