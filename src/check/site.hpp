#pragma once

#include <array>
#include <functional>
#include <vector>

#include "backend/device.hpp"
#include "kernels/batch/pages.hpp"
#include "layout/distribution.hpp"
#include "platform/communicator.hpp"

namespace gridgemm::detail {

enum class Role { a, b, inner, old_c, c };

/// That on each page, c = alpha * a * diag(inner) * b + beta * old_c.
struct Claim {
  Shape shape;
  Type type = Type::f64;
  Scalar alpha = 1;
  Scalar beta = 0;

  /// Of each Role: those of c, or 1; or 0 if it is not there or is not read. Without b, n is k.
  std::array<Index, 5> pages{};

  [[nodiscard]] Index pages_of(Role role) const { return pages.at(std::size_t(role)); }
  [[nodiscard]] bool has(Role role) const { return pages_of(role) > 0; }

  /// Of one ordinary product.
  static Claim of_product(const Shape& shape, Type type, Scalar alpha, Scalar beta) {
    const Index factors = alpha != 0.0 && shape.k > 0 ? 1 : 0;
    return {shape, type, alpha, beta, {factors, factors, 0, beta != 0.0 ? 1 : 0, 1}};
  }
};

/// Where a claim's matrices are, and so where its check runs: on one device, or on all of a team's.
class Site {
 public:
  /// One of this rank's workers.
  struct LocalWorker {
    int worker = 0;
    Device* device = nullptr;
    std::byte* memory = nullptr;  ///< of `room` bytes
  };

  /// `positions` are the block's in the part that was asked for.
  using Visit = std::function<void(const kernels::Pages& block, const Share& positions)>;

  virtual ~Site() = default;

  /// What any worker owns; nothing, if that has no elements.
  [[nodiscard]] virtual Share owned(Role role, int worker) const = 0;

  /// Whether blocks are loaded, so that the work on each must be in the queue before the next is asked for.
  [[nodiscard]] virtual bool streams(Role role) const = 0;

  /// Covers a part of what the local worker owns with blocks on its device.
  virtual void for_each_block(const LocalWorker& local, Role role, const Share& part, const Visit& visit) = 0;

  /// At least `pinned_bytes` that are the check's until it next waits.
  virtual std::byte* pinned(const LocalWorker& local) = 0;

  /// Blocks the host until the local worker's queue is empty.
  virtual void wait(const LocalWorker& local) = 0;

  std::vector<LocalWorker> locals;
  int workers = 1;
  const Communicator* comm = nullptr;  ///< null if this rank has all the workers
  Queue queue = Queue::compute;
  Index room = 0;
  Index pinned_bytes = 0;
  Index longest_k = Index{1} << 40;  ///< that it is best to take at once
};

}  // namespace gridgemm::detail
