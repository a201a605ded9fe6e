#pragma once

#include <span>
#include <vector>

#include "backend/device.hpp"
#include "core/segment.hpp"
#include "layout/grid.hpp"

namespace gridgemm::detail {

/// Which rank hosts which workers. A rank's workers have consecutive numbers.
struct WorkerMap {
  std::vector<int> starts;  ///< each rank's first worker, and then the number of workers

  [[nodiscard]] int workers() const { return starts.back(); }
  [[nodiscard]] int rank_of(int worker) const;
};

/// One of this rank's workers, as a transport sees it.
struct Endpoint {
  int worker = 0;
  Device* device = nullptr;
  std::span<std::byte>
      bounce;  ///< pinned, and the same size everywhere: for a transport that needs host memory
};

/// A worker's part in a collective. The members of a line give segments of the same roots and sizes.
struct CollectiveArgs {
  Endpoint at;
  std::byte* buffer = nullptr;
  std::span<const Segment> segments;
};

/// A worker's part in an exchange: at most one message out and one in, each half a bounce buffer at most.
struct SendRecv {
  Endpoint at;
  int to = 0;
  std::span<std::byte> outgoing;
  int from = 0;
  std::span<std::byte> incoming;
};

/// What a reduction adds up.
enum class Word { f32, f64, u64 };

/// Moves data between workers, as work on their comm queues. A rank makes one call for all of its workers
/// that take part, in the order of their numbers, and all ranks make their calls in one order.
class Transport {
 public:
  virtual ~Transport() = default;

  /// Sets up the lines of a fiber, if that has not been done. Collective over all ranks, idle ones too.
  virtual void connect(const Fiber& fiber) = 0;

  virtual void broadcast(const Fiber& fiber, std::span<const CollectiveArgs> arguments) = 0;
  virtual void reduce(const Fiber& fiber, Word word, std::span<const CollectiveArgs> arguments) = 0;

  /// Needs the fiber of all workers to be connected. No worker sends to itself.
  virtual void exchange(std::span<const SendRecv> exchanges) = 0;

  /// Throws if something that was started has failed.
  virtual void poll() = 0;

  /// Ends whatever is in flight, without waiting for other ranks. If all ranks have done so, they may connect
  /// again; nothing else works until then.
  virtual void abort() noexcept = 0;
};

}  // namespace gridgemm::detail
