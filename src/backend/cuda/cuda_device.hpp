#pragma once

#include "backend/cuda/cuda_pages.hpp"
#include "backend/cuda/cuda_residues.hpp"
#include "backend/cuda/gemm.hpp"
#include "backend/cuda_backend.hpp"

namespace gridgemm::detail {

/// A worker on a GPU. Each queue is a stream.
class CudaDevice final : public Device {
 public:
  /// The queues of a twin share a stream.
  CudaDevice(int gpu, NearMemory near, bool is_twin = false);

  [[nodiscard]] int gpu() const { return gpu_; }
  [[nodiscard]] cudaStream_t stream(Queue queue) const { return streams_[stream_number(queue)].get(); }

  [[nodiscard]] bool is_host() const override { return false; }
  [[nodiscard]] Index free_memory() const override;
  [[nodiscard]] std::unique_ptr<Device> twin() const override {
    return std::make_unique<CudaDevice>(gpu_, near_, true);
  }
  [[nodiscard]] Memory locate(const void* pointer) const override;
  void follow(void* callers) override;
  void wait_until_idle() override;
  Handle<std::byte*> allocate(Index bytes) override;
  Handle<std::byte*> allocate_pinned(Index bytes) override;
  std::unique_ptr<Event> make_event() override;
  std::unique_ptr<Stamp> make_stamp() override;
  [[nodiscard]] Handle<int> range(const char* name) override;
  void copy_bytes(Queue queue, const std::byte* from, std::byte* to, Index bytes) override;
  void scan_rows(Queue queue, const View& matrix, const kernels::RowScan& scan) override;
  void check(Queue queue, kernels::CheckSteps steps) override;
  [[nodiscard]] double check_rate_beside_gemm() const override;
  void substitute(const kernels::Substitution& work) override;
  void round_to_bf16(const View& from, const kernels::Planes& to) override;
  ResidueKernels& residues() override { return *residues_; }
  PageKernels& pages() override { return *pages_; }

 private:
  void do_copy(Queue queue, const View& from, const View& to, const kernels::Wide& beta) override;
  void do_copy_triangle(Queue queue, const kernels::MaskedCopy& work) override;
  void do_gemm(const BlasCall& call) override;
  void do_fill_random(Queue queue, const View& to, const Runs& rows, const Runs& cols, bool transposed,
                      kernels::Draw draw) override;

  [[nodiscard]] std::size_t stream_number(Queue queue) const {
    return streams_.size() == all_queues.size() ? std::size_t(queue) : 0;
  }

  int gpu_;
  int multiprocessors_;
  NearMemory near_;
  std::vector<Handle<cudaStream_t>> streams_;
  Handle<cudaEvent_t> followed_;
  Handle<std::byte*> counters_;  ///< a kernels::CheckCounters for each stream
  std::optional<CudaGemm> gemm_;
  std::optional<CudaResidues> residues_;
  std::optional<CudaPages> pages_;
};

}  // namespace gridgemm::detail
