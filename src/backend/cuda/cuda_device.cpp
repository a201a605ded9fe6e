#include "backend/cuda/cuda_device.hpp"

#include <nvtx3/nvToolsExt.h>

#include <thread>

#include "backend/cuda/gpus.hpp"
#include "core/clock.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "kernels/check/steps.hpp"
#include "kernels/launch.hpp"
#include "kernels/residue/launch.hpp"

namespace gridgemm::detail {
namespace {

void check_allocation(cudaError_t status, Index bytes, const std::string& where) {
  if (status != cudaErrorMemoryAllocation) return check_cuda(status, "allocating memory");
  cudaGetLastError();
  throw out_of_memory("out of memory: cannot allocate {} on {}", format_bytes(bytes), where);
}

Handle<cudaEvent_t> new_event(int gpu, unsigned flags = cudaEventDisableTiming) {
  const UseGpu use(gpu);
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, flags), "cudaEventCreate");
  return owned_on(gpu, event, cudaEventDestroy);
}

class CudaEvent final : public Event, public Stamp {
 public:
  CudaEvent(const CudaDevice& device, unsigned flags)
      : device_(device), event_(new_event(device.gpu(), flags)) {}

  void record(Queue queue) override {
    const UseGpu use(device_.gpu());
    check_cuda(cudaEventRecord(event_.get(), device_.stream(queue)), "cudaEventRecord");
  }

  void hold(Queue queue) override {
    const UseGpu use(device_.gpu());
    check_cuda(cudaStreamWaitEvent(device_.stream(queue), event_.get()), "cudaStreamWaitEvent");
  }

  bool wait_for(double seconds) override {
    for (const Stopwatch waited; !reached();) {
      if (waited.seconds() >= seconds) return false;
      if (waited.seconds() > 100e-6) std::this_thread::yield();  // a system call would show in a short wait
    }
    return true;
  }

  [[nodiscard]] bool reached() const override {
    const UseGpu use(device_.gpu());
    const cudaError_t status = cudaEventQuery(event_.get());
    if (status != cudaErrorNotReady) check_cuda(status, "work");
    return status == cudaSuccess;
  }

  [[nodiscard]] double since(const Stamp& other) const override {
    const UseGpu use(device_.gpu());
    float milliseconds = 0;
    check_cuda(
        cudaEventElapsedTime(&milliseconds, dynamic_cast<const CudaEvent&>(other).event_.get(), event_.get()),
        "cudaEventElapsedTime");
    return milliseconds / 1e3;
  }

 private:
  const CudaDevice& device_;
  Handle<cudaEvent_t> event_;
};

}  // namespace

CudaDevice::CudaDevice(int gpu, NearMemory near, bool is_twin)
    : gpu_(gpu),
      multiprocessors_(attribute(gpu, cudaDevAttrMultiProcessorCount)),
      near_(std::move(near)),
      followed_(new_event(gpu)) {
  const UseGpu use(gpu);
  int least = 0;
  int greatest = 0;
  check_cuda(cudaDeviceGetStreamPriorityRange(&least, &greatest), "cudaDeviceGetStreamPriorityRange");
  std::vector<Queue> queues(all_queues.begin(), all_queues.end());
  if (is_twin) queues = {Queue::compute};
  for (const Queue queue : queues) {
    // A GEMM fills the GPU. The short kernels that feed it take the multiprocessors that it frees.
    cudaStream_t stream = nullptr;
    check_cuda(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking,
                                            queue == Queue::compute ? least : greatest),
               "cudaStreamCreate");
    streams_.push_back(owned_on(gpu, stream, cudaStreamDestroy));
  }
  constexpr Index counter_bytes = all_queues.size() * sizeof(kernels::CheckCounters);
  counters_ = allocate(counter_bytes);
  check_cuda(cudaMemsetAsync(counters_.get(), 0, counter_bytes, stream(Queue::compute)), "cudaMemsetAsync");
  check_cuda(cudaStreamSynchronize(stream(Queue::compute)), "cudaStreamSynchronize");
  if (!is_twin) partial_sum_workspace();  // in mid-run, allocating could wait for a collective
  gemm_.emplace(gpu, stream(Queue::compute));
  residues_.emplace(gpu, stream(Queue::compute), stream(Queue::store), gemm_->lt());
  pages_.emplace(gpu, stream(Queue::compute));
}

Index CudaDevice::free_memory() const {
  const UseGpu use(gpu_);
  std::size_t free = 0;
  std::size_t total = 0;
  check_cuda(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  return Index(free);
}

Memory CudaDevice::locate(const void* pointer) const {
  const UseGpu use(gpu_);
  cudaPointerAttributes where{};
  check_cuda(cudaPointerGetAttributes(&where, pointer), "cudaPointerGetAttributes");
  if (where.type == cudaMemoryTypeDevice && where.device != gpu_)
    throw bad_input("a matrix is on GPU {}, and its worker on GPU {}", where.device, gpu_);
  if (where.type == cudaMemoryTypeDevice || where.type == cudaMemoryTypeManaged) return Memory::device;
  return where.type == cudaMemoryTypeHost && where.devicePointer == pointer ? Memory::pinned
                                                                            : Memory::pageable;
}

void CudaDevice::follow(void* callers) {
  const UseGpu use(gpu_);
  auto* const theirs = static_cast<cudaStream_t>(callers);
  const cudaError_t status = cudaStreamQuery(theirs);
  if (status != cudaErrorNotReady) return check_cuda(status, "work on the caller's stream");
  check_cuda(cudaEventRecord(followed_.get(), theirs), "cudaEventRecord on the caller's stream");
  for (const auto& ours : streams_)
    check_cuda(cudaStreamWaitEvent(ours.get(), followed_.get()), "cudaStreamWaitEvent");
}

void CudaDevice::wait_until_idle() {
  const UseGpu use(gpu_);
  check_cuda(cudaDeviceSynchronize(), "the caller's work");
}

Handle<std::byte*> CudaDevice::allocate(Index bytes) {
  const UseGpu use(gpu_);
  void* memory = nullptr;
  check_allocation(cudaMalloc(&memory, bytes), bytes, fmt::format("GPU {}", gpu_));
  return owned_on(gpu_, static_cast<std::byte*>(memory), cudaFree);
}

Handle<std::byte*> CudaDevice::allocate_pinned(Index bytes) {
  const UseGpu use(gpu_);
  const Handle<int> near = near_();
  void* memory = nullptr;
  check_allocation(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable), bytes, "the host, pinned");
  return owned_on(gpu_, static_cast<std::byte*>(memory), cudaFreeHost);
}

std::unique_ptr<Event> CudaDevice::make_event() {
  return std::make_unique<CudaEvent>(*this, cudaEventDisableTiming);
}
std::unique_ptr<Stamp> CudaDevice::make_stamp() {
  return std::make_unique<CudaEvent>(*this, cudaEventDefault);
}

Handle<int> CudaDevice::range(const char* name) {
  return {nvtxRangePushA(name), [](int /*depth*/) { nvtxRangePop(); }};
}

void CudaDevice::copy_bytes(Queue queue, const std::byte* from, std::byte* to, Index bytes) {
  const UseGpu use(gpu_);
  check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream(queue)), "cudaMemcpyAsync");
}

void CudaDevice::scan_rows(Queue queue, const View& matrix, const kernels::RowScan& scan) {
  const UseGpu use(gpu_);
  kernels::scan_rows(stream(queue), matrix, scan);
  check_cuda(cudaGetLastError(), "scanning rows");
}

void CudaDevice::check(Queue queue, kernels::CheckSteps steps) {
  const UseGpu use(gpu_);
  auto* counters = reinterpret_cast<kernels::CheckCounters*>(counters_.get()) + stream_number(queue);
  kernels::check(stream(queue), steps, counters, multiprocessors_);
  check_cuda(cudaGetLastError(), "the check's kernel");
}

// The multiprocessors that a GEMM's last wave leaves idle are free. More than a few gain nothing, as a long
// GEMM is limited by power. Where double precision is slow, a few are not enough.
double CudaDevice::check_rate_beside_gemm() const {
  const bool fast_doubles = attribute(gpu_, cudaDevAttrSingleToDoublePrecisionPerfRatio) <= 2;
  return fast_doubles ? multiprocessors_ * kernels::check_rate_per_multiprocessor / 16 : 0;
}

void CudaDevice::substitute(const kernels::Substitution& work) {
  const UseGpu use(gpu_);
  kernels::substitute(stream(Queue::compute), work);
  check_cuda(cudaGetLastError(), "the substitution kernel");
}

void CudaDevice::round_to_bf16(const View& from, const kernels::Planes& to) {
  if (from.rows.count == 0) return;
  const UseGpu use(gpu_);
  kernels::round_to_bf16(stream(Queue::compute), from, to);
  check_cuda(cudaGetLastError(), "rounding to bf16");
}

void CudaDevice::do_copy(Queue queue, const View& from, const View& to, const kernels::Wide& beta) {
  const UseGpu use(gpu_);
  const Index element = size_of(to.type);
  const Index line = to.rows.count * element;
  const bool verbatim = from.data != nullptr && from.order == to.order && !from.conjugate && beta.re == 0 &&
                        beta.im == 0 && from.plain() && to.plain();
  // A copy engine takes nothing from the GEMM, but is slow on short lines, and its pitch has 31 bits.
  if (verbatim && (to.cols.count == 1 || (from.ld == to.rows.count && to.ld == to.rows.count))) {
    return copy_bytes(queue, from.origin(), to.origin(), to.bytes());
  }
  if (verbatim && line >= 256 && std::max(from.ld, to.ld) * element < 2 * GiB) {
    return check_cuda(cudaMemcpy2DAsync(to.origin(), to.ld * element, from.origin(), from.ld * element, line,
                                        to.cols.count, cudaMemcpyDefault, stream(queue)),
                      "cudaMemcpy2DAsync");
  }
  kernels::copy(stream(queue), from, to, beta);
  check_cuda(cudaGetLastError(), "the copy kernel");
}

void CudaDevice::do_copy_triangle(Queue queue, const kernels::MaskedCopy& work) {
  const UseGpu use(gpu_);
  kernels::copy_triangle(stream(queue), work);
  check_cuda(cudaGetLastError(), "copying a triangle");
}

void CudaDevice::do_gemm(const BlasCall& call) {
  const UseGpu use(gpu_);
  (*gemm_)(call);
}

void CudaDevice::do_fill_random(Queue queue, const View& to, const Runs& rows, const Runs& cols,
                                bool transposed, kernels::Draw draw) {
  const UseGpu use(gpu_);
  kernels::fill_random(stream(queue), to, rows, cols, transposed, draw);
  check_cuda(cudaGetLastError(), "the random-matrix kernel");
}

std::unique_ptr<Device> make_cuda_device(int gpu, NearMemory near) {
  return std::make_unique<CudaDevice>(gpu, std::move(near));
}

}  // namespace gridgemm::detail
