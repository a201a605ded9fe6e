#pragma once

#include <functional>

#include "backend/page_kernels.hpp"

namespace gridgemm::detail {

class CpuPages final : public PageKernels {
 public:
  /// `submit` runs a job on the compute queue.
  explicit CpuPages(std::function<void(std::function<void()>)> submit) : submit_(std::move(submit)) {}

  void run(const kernels::Gathering& work) override;
  void run(const kernels::Totalling& work) override;
  void audit(const kernels::Gathering& work, Index* fault) override;
  void audit(const kernels::Totalling& work, Index* fault) override;
  void screen(const kernels::PagedScreen& screen) override;
  [[nodiscard]] Index longest_fused_k() const override { return 0; }
  Index fuse(const kernels::FusedSquares& work) override;

 private:
  std::function<void(std::function<void()>)> submit_;
};

}  // namespace gridgemm::detail
