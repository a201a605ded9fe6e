#pragma once

#include "check/site.hpp"
#include "runtime/team.hpp"

namespace gridgemm::detail {

/// The matrices of a claim that is on one device, which checks it without the other workers.
class DeviceSite final : public Site {
 public:
  /// Gives an operand. Of a, b and inner it gives only those k, and loads them if it must.
  using Operands = std::function<kernels::Pages(Role role, const Runs& depth)>;

  /// What the check may use.
  struct Means {
    Device& device;
    Event& event;
    std::span<std::byte> memory;  ///< of about check_bytes()
    std::span<std::byte> pinned;
  };

  /// If `step` is given, operands are loaded, and are asked for in steps of that many k.
  DeviceSite(const Team& team, const Means& means, const Claim& claim, Operands operands, Index step = 0);

  [[nodiscard]] Share owned(Role role, int worker) const override;
  [[nodiscard]] bool streams(Role /*role*/) const override { return streams_; }
  void for_each_block(const LocalWorker& local, Role role, const Share& part, const Visit& visit) override;
  std::byte* pinned(const LocalWorker& /*local*/) override { return pinned_; }
  void wait(const LocalWorker& local) override;

 private:
  const Team& team_;
  Event& event_;
  std::byte* pinned_;
  Claim claim_;
  Operands operands_;
  bool streams_;
};

}  // namespace gridgemm::detail
