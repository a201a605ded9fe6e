#pragma once

#include "backend/page_kernels.hpp"
#include "kernels/launch.hpp"

namespace gridgemm::detail {

class CudaPages final : public PageKernels {
 public:
  /// `counters` are the stream's.
  CudaPages(int gpu, cudaStream_t stream, kernels::ScreenCounters* counters)
      : gpu_(gpu), stream_(stream), counters_(counters) {}

  void run(const kernels::Gathering& work) override;
  void run(const kernels::Totalling& work) override;
  void audit(const kernels::Gathering& work, Index* fault) override;
  void audit(const kernels::Totalling& work, Index* fault) override;
  void screen(const kernels::PagedScreen& screen) override;
  [[nodiscard]] Index longest_fused_k() const override;
  Index fuse(const kernels::FusedSquares& work) override;

 private:
  void launch(const char* what, const auto& kernel) const;

  int gpu_;
  cudaStream_t stream_;
  kernels::ScreenCounters* counters_;
};

}  // namespace gridgemm::detail
