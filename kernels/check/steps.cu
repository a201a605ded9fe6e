#include <cstring>
#include <cuda/atomic>

#include "kernels/check/matvec.cuh"
#include "kernels/launch.hpp"

// One launch runs many steps, as a launch for each would cost more than a small product does. The work is cut
// into tickets, which the blocks take in order. A block waits only for earlier tickets, whose blocks are
// running.

namespace gridgemm::detail::kernels {
namespace {

constexpr int most_threads = 512;

/// A step in a program.
struct Stage {
  int kind;    ///< its index in Step
  int offset;  ///< in Program::steps
  int first;   ///< ticket; it writes nothing until all before that are finished
  int after;   ///< how many tickets must be finished before it reads what other steps wrote
  int each;    ///< entries for each thread, unless it is a MatVec
};

struct Program {
  int count = 0;
  int tickets = 0;
  Stage stages[20]{};
  alignas(8) std::byte steps[3400]{};
};

template <int kind = 0>
__device__ void run_stage(const std::byte* bytes, const Stage& stage, int ticket, const auto& await) {
  using Each = std::variant_alternative_t<kind, Step>;
  if (stage.kind != kind) {
    if constexpr (kind + 1 < std::variant_size_v<Step>) run_stage<kind + 1>(bytes, stage, ticket, await);
  } else if constexpr (std::is_same_v<Each, MatVec>) {
    multiply(
        *reinterpret_cast<const MatVecShares*>(bytes), ticket, [&] { await(stage.after); },
        [&] { await(stage.first); });
  } else {
    const Each& step = *reinterpret_cast<const Each*>(bytes);
    const Index each = Index{stage.each} * blockDim.x;
    const Index end = min((ticket + 1) * each, step.pages * step.count);
    await(stage.first);
#pragma unroll 1
    for (Index at = ticket * each + threadIdx.x; at < end; at += blockDim.x) {
      const Index page = at < step.count ? 0 : at / step.count;
      step(page, at - page * step.count, Atomics{});
    }
  }
}

__global__ __launch_bounds__(most_threads, 1) void run_program(const __grid_constant__ Program program,
                                                               CheckCounters* counters) {
  __shared__ int ticket;
  cuda::atomic_ref<int, cuda::thread_scope_device> finished(counters->finished);
  const auto wait_for = [&](int count) {
    while (finished.load(cuda::memory_order_relaxed) < count) __nanosleep(20);
    finished.load(cuda::memory_order_acquire);
  };
  int waited = 0;
  const auto await = [&](int count) {
    if (count <= waited) return;
    waited = count;
    if (threadIdx.x == 0) wait_for(count);
    __syncthreads();
  };
  // Another warp reports the last ticket meanwhile.
  const bool draws = threadIdx.x == 32;
  int mine = 0;
  for (int at = 0;;) {
    if (draws) ticket = atomicAdd(&counters->started, 1);
    __syncthreads();
    mine = ticket;
    if (mine >= program.tickets) break;
    while (at + 1 < program.count && mine >= program.stages[at + 1].first) ++at;
    const Stage& stage = program.stages[at];
    run_stage(program.steps + stage.offset, stage, mine - stage.first, await);
    __syncthreads();
    if (threadIdx.x == 0) finished.fetch_add(1, cuda::memory_order_release);
  }
  if (threadIdx.x == 0 && mine == program.tickets + int(gridDim.x) - 1) {
    wait_for(program.tickets);
    *counters = {};
  }
}

/// Packs steps into programs, and launches each when it is full.
class Launcher {
 public:
  Launcher(cudaStream_t stream, CheckCounters* counters, int multiprocessors, double bytes_per_second)
      : stream_(stream),
        counters_(counters),
        // A block that fills its multiprocessor takes only that one from a GEMM beside it.
        threads_(bytes_per_second > 0 ? most_threads : most_threads / 2),
        blocks_(bytes_per_second > 0 ? int(std::ceil(bytes_per_second / check_rate_per_multiprocessor))
                                     : 2 * multiprocessors) {
    // Loads in flight take room in the L1 cache, which would otherwise stay as small as the GEMM left it.
    if (bytes_per_second > 0) {
      cudaFuncSetAttribute(run_program, cudaFuncAttributePreferredSharedMemoryCarveout,
                           cudaSharedmemCarveoutMaxL1);
    }
  }

  template <class Each>
  void add(const Each& step) {
    const Index entries = step.pages * step.count;
    const auto each = int(std::clamp<Index>(entries / (Index{threads_} * blocks_), 1, 16));
    add<Each>(step, ceil_div(entries, Index{each} * threads_), each);
  }

  void add(const MatVec& step) {
    MatVecShares shares(step, Index{threads_} * blocks_);
    // The sums are cleared while the first terms are added up.
    const bool clears = step.length() > shares.terms && !std::exchange(shares.step.adds, true);
    make_room(2, sizeof(Clear) + sizeof shares);
    const int after =
        step.independent && program_.count > 0 ? program_.stages[program_.count - 1].after : program_.tickets;
    if (clears) add(Clear{{step.pages, step.count}, step.sums});
    add<MatVec>(shares, ceil_div(shares.items, shares.items_per_warp * threads_ / 32)).after = after;
  }

  void launch() {
    if (program_.count == 0) return;
    run_program<<<std::min(blocks_, program_.tickets), threads_, 0, stream_>>>(program_, counters_);
    program_.count = program_.tickets = used_ = 0;
  }

 private:
  void make_room(int stages, std::size_t bytes) {
    if (program_.count + stages > std::ssize(program_.stages) || used_ + bytes > sizeof program_.steps)
      launch();
  }

  template <class Kind>
  Stage& add(const auto& step, Index tickets, int each = 0) {
    make_room(1, sizeof step);
    Stage& stage = program_.stages[program_.count++];
    stage = {int(Step(std::in_place_type<Kind>).index()), used_, program_.tickets, program_.tickets, each};
    std::memcpy(program_.steps + used_, &step, sizeof step);
    used_ += int(sizeof step);
    program_.tickets += int(tickets);
    return stage;
  }

  cudaStream_t stream_;
  CheckCounters* counters_;
  int threads_;
  int blocks_;
  Program program_;
  int used_ = 0;
};

}  // namespace

void check(cudaStream_t stream, const CheckSteps& steps, CheckCounters* counters, int multiprocessors) {
  Launcher launcher(stream, counters, multiprocessors, steps.bytes_per_second);
  for (const Step& step : steps.all) std::visit([&](const auto& each) { launcher.add(each); }, step);
  launcher.launch();
}

}  // namespace gridgemm::detail::kernels
