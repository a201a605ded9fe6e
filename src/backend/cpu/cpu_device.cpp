#include "backend/cpu/cpu_device.hpp"

#include <cstring>
#include <fstream>

#include "backend/cpu/blas_job.hpp"
#include "backend/cpu/check_steps.hpp"
#include "backend/cpu/compute_thread.hpp"
#include "backend/cpu/cpu_pages.hpp"
#include "backend/cpu/cpu_residues.hpp"
#include "backend/cpu/loops.hpp"
#include "backend/cpu/mapped_memory.hpp"
#include "core/error.hpp"
#include "kernels/triangle/masked_copy.hpp"
#include "kernels/triangle/substitution.hpp"
#include "platform/node.hpp"

namespace gridgemm::detail {
namespace {

class CpuEvent final : public Event {
 public:
  explicit CpuEvent(std::shared_ptr<ComputeThread> thread) : thread_(std::move(thread)) {}

  void record(Queue queue) override { jobs_ = queue == Queue::compute ? thread_->submitted() : 0; }
  void hold(Queue queue) override {
    if (queue != Queue::compute) thread_->wait(jobs_);
  }
  bool wait_for(double seconds) override { return thread_->wait_for(jobs_, seconds); }

 private:
  std::shared_ptr<ComputeThread> thread_;
  Index jobs_ = 0;
};

class CpuStamp final : public Stamp {
 public:
  explicit CpuStamp(std::shared_ptr<ComputeThread> thread) : thread_(std::move(thread)) {}

  void record(Queue queue) override {
    *time_ = never;
    const auto take = [time = time_] { *time = std::chrono::steady_clock::now(); };
    queue == Queue::compute ? thread_->submit(take) : take();
  }
  [[nodiscard]] bool reached() const override { return time_->load() != never; }
  [[nodiscard]] double since(const Stamp& other) const override {
    return std::chrono::duration<double>(time_->load() - dynamic_cast<const CpuStamp&>(other).time_->load())
        .count();
  }

 private:
  using Time = std::chrono::steady_clock::time_point;
  static constexpr Time never = Time::min();
  std::shared_ptr<ComputeThread> thread_;
  std::shared_ptr<std::atomic<Time>> time_ = std::make_shared<std::atomic<Time>>();
};

class CpuDevice final : public Device {
 public:
  CpuDevice(std::shared_ptr<ComputeThread> thread, int threads)
      : thread_(std::move(thread)), threads_(threads) {}

  [[nodiscard]] bool is_host() const override { return true; }
  [[nodiscard]] Index free_memory() const override { return free_host_memory(); }

  [[nodiscard]] std::unique_ptr<Device> twin() const override {
    return std::make_unique<CpuDevice>(thread_, threads_);
  }
  [[nodiscard]] Memory locate(const void* /*pointer*/) const override { return Memory::device; }
  void follow(void* /*stream*/) override {}
  void wait_until_idle() override {}

  Handle<std::byte*> allocate(Index bytes) override {
    return {memory_->take(bytes), [thread = thread_, memory = memory_, bytes](std::byte* used) {
              thread->wait(thread->submitted());
              memory->give_back(used, bytes);
            }};
  }

  void trim() override { memory_->trim(); }
  Handle<std::byte*> allocate_pinned(Index bytes) override { return allocate(bytes); }
  std::unique_ptr<Event> make_event() override { return std::make_unique<CpuEvent>(thread_); }
  std::unique_ptr<Stamp> make_stamp() override { return std::make_unique<CpuStamp>(thread_); }
  void report_to(std::shared_ptr<ProgressMonitor> monitor) override { monitor_ = std::move(monitor); }

  void copy_bytes(Queue queue, const std::byte* from, std::byte* to, Index bytes) override {
    run(queue, [=] { std::memcpy(to, from, bytes); });
  }

  void scan_rows(Queue queue, const View& matrix, const kernels::RowScan& scan) override {
    run(queue, [=] { loops::scan_rows(matrix, scan); });
  }

  void check(Queue queue, kernels::CheckSteps steps) override {
    run(queue, [all = std::move(steps)] { loops::check(all); });
  }

  void substitute(const kernels::Substitution& work) override {
    run(Queue::compute, [=] { loops::substitute(work); });
  }

  void round_to_bf16(const View& /*from*/, const kernels::Planes& /*to*/) override {
    throw failure("internal error: bf16 was planned for a CPU");
  }

  ResidueKernels& residues() override { return residues_; }
  PageKernels& pages() override { return pages_; }

 private:
  void do_copy(Queue queue, const View& from, const View& to, const kernels::Wide& beta) override {
    run(queue, [=] { loops::copy(from, to, beta); });
  }

  void do_copy_triangle(Queue queue, const kernels::MaskedCopy& work) override {
    run(queue, [=] { loops::copy_triangle(work); });
  }

  void do_gemm(const BlasCall& call) override { run_with_blas(blas_job(call)); }

  void run_with_blas(std::function<void()> work) {
    run(Queue::compute, [job = std::move(work), threads = threads_] { with_blas_threads(threads, job); });
  }

  void do_fill_random(Queue queue, const View& to, const Runs& rows, const Runs& cols, bool transposed,
                      kernels::Draw draw) override {
    run(queue, [=] { loops::fill_random(to, rows, cols, transposed, draw); });
  }

  /// A job waits for nothing, so however long it takes it is not stuck.
  void run(Queue queue, std::function<void()> job) {
    auto honest = [work = std::move(job), monitor = monitor_] {
      const auto under_way = monitor->expect(HUGE_VAL);
      work();
    };
    queue == Queue::compute ? thread_->submit(std::move(honest)) : honest();
  }

  std::shared_ptr<ComputeThread> thread_;
  std::shared_ptr<ProgressMonitor> monitor_ = std::make_shared<ProgressMonitor>();
  std::shared_ptr<MappedMemory> memory_ = std::make_shared<MappedMemory>();
  int threads_;
  CpuResidues residues_{[this](std::function<void()> job) { run_with_blas(std::move(job)); }};
  CpuPages pages_{[this](std::function<void()> job) { run(Queue::compute, std::move(job)); }};
};

}  // namespace

std::vector<std::unique_ptr<Device>> make_cpu_devices(int count, int threads) {
  const auto thread = std::make_shared<ComputeThread>();
  std::vector<std::unique_ptr<Device>> devices(count);
  for (auto& device : devices) device = std::make_unique<CpuDevice>(thread, threads);
  return devices;
}

std::string cpu_model() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const auto colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

}  // namespace gridgemm::detail
