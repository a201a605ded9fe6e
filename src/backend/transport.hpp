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

/// What a worker sends to a peer, or receives from one.
struct Message {
  Endpoint at;
  int peer = 0;
  std::span<std::byte> data;
};

/// Another rank's array, which this rank's device can read while this lives.
struct Mapping {
  View array;
  Handle<std::byte*> memory;
};

/// An allocation, which lives as long as any copy of this does.
struct SharedBuffer {
  std::shared_ptr<std::byte> memory;
  Index bytes = 0;
};

/// What a reduction adds up.
enum class Word { f32, f64, u64 };

/// Each fiber's communicator takes memory on a GPU, so only this many are connected at once: that of all
/// workers, and those of two grids.
inline constexpr int most_fibers = 7;

/// Moves data between workers, as work on their comm queues. A rank makes one call for all of its workers
/// that take part, in the order of their numbers, and all ranks make their calls in one order.
class Transport {
 public:
  virtual ~Transport() = default;

  /// Sets up the lines of a fiber, if that has not been done. Collective over all ranks, idle ones too.
  virtual void connect(const Fiber& fiber) = 0;
  /// Frees what they hold. Nothing is in flight, and it is not the fiber of all workers. Likewise collective.
  virtual void disconnect(const Fiber& fiber) = 0;

  /// Names the allocations in which all that this rank's first worker sends will lie. The transport may keep
  /// them until others are named, or beyond its own life until no rank reads them. Likewise collective.
  virtual void share(const std::vector<SharedBuffer>& /*buffers*/) {}

  virtual void broadcast(const Fiber& fiber, std::span<const CollectiveArgs> arguments) = 0;
  virtual void reduce(const Fiber& fiber, Word word, std::span<const CollectiveArgs> arguments) = 0;

  /// Needs the fiber of all workers to be connected. Each list is in the order of the workers and then of
  /// their peers, and has at most half a bounce buffer for a worker. No message is empty, or for its own
  /// sender.
  virtual void exchange(std::span<const Message> outgoing, std::span<const Message> incoming) = 0;

  /// Where each rank has one worker: shows its array, which may be empty, and maps those of some `peers`.
  /// Nothing, on all ranks, unless all can. Likewise collective.
  virtual std::optional<std::vector<Mapping>> map(const View& /*own*/, std::span<const int> /*peers*/) {
    return std::nullopt;
  }

  /// Throws if something that was started has failed.
  virtual void poll() = 0;

  /// Ends whatever is in flight, without waiting for other ranks. If all ranks have done so, they may connect
  /// again; nothing else works until then.
  virtual void abort() noexcept = 0;
};

}  // namespace gridgemm::detail
