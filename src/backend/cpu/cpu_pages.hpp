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
  [[nodiscard]] Index longest_fused_k() const override { return 0; }
  Index fuse(const kernels::FusedSquares& work) override;

 private:
  std::function<void(std::function<void()>)> submit_;
};

}  // namespace gridgemm::detail
