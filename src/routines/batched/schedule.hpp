#pragma once

#include <array>
#include <span>

#include "task/task.hpp"

namespace gridgemm::detail {

/// A worker's scratch in a batch, in parts.
enum class TileBuffer {
  list,  ///< of a tile's kept rows
  a,     ///< these five: blocks on their way from or to a host or a file
  b,
  c,
  inner,
  result,
  packed_a,
  masked_a,  ///< a shared A without one page's dropped columns
  packed_b,
  work,    ///< a tile's product, unless that is computed where it belongs
  before,  ///< the old C, for the check, where the result takes its place
  check,
  expected,  ///< the check's own totals
  partial,   ///< one tile's totals
  totals,
  strips,  ///< workspace for those
  fused,
  probes,
  end
};

/// Those that hold something which is loaded or stored.
inline constexpr std::array streamed_buffers{TileBuffer::list, TileBuffer::a,     TileBuffer::b,
                                             TileBuffer::c,    TileBuffer::inner, TileBuffer::result};

/// The same rows and columns of some of a worker's pages. Each is a range.
struct PageBlock {
  Runs pages;
  Runs rows;
  Runs cols;
  bool operator==(const PageBlock&) const = default;
};

struct TileSizes {
  Index pages = 1;
  Index rows = 1;
  Index cols = 1;
  Index depth = 1;
};

/// One step along k of one tile.
struct TileStep {
  Runs pages;  ///< positions among the worker's
  Runs kept;   ///< rows of the result, before any reduction
  Runs rows;   ///< the range of A's rows that they come from
  Runs cols;
  Runs depth;  ///< columns of A, which without B are `cols`
  bool first = true;
  bool last = true;
};

/// One worker's part of a batch, as its schedule sees it.
struct TileWork {
  struct Operand {
    bool streams = false;  ///< through its buffer
    bool shared = false;   ///< it has one page
  };

  TileSizes sizes;
  Index pages = 1;
  Runs kept;
  Index n = 1;
  Index k = 0;  ///< 0 if nothing is multiplied
  std::optional<std::span<const Index>> rows;
  bool counts_all_rows = false;  ///< sizes.rows counts those of A, kept or not
  std::array<Operand, streamed_buffers.size()> operands;
  bool has_b = true;
  bool gram = false;
  bool c_is_column = false;

  bool computes = true;
  bool checks = true;
  bool check_reloads = false;  ///< the check needs all of k, and so loads A, B and the weights again
  bool given = false;          ///< the result is read, and not written
  bool reduces = false;
  int merging_workers = 1;  ///< whose totals the first of them adds up
  Segment total;            ///< of the first page and column

  [[nodiscard]] bool streams(TileBuffer buffer) const { return operands.at(std::size_t(buffer)).streams; }

  /// What one of the streamed buffers holds for a step, at that depth.
  [[nodiscard]] PageBlock block(TileBuffer buffer, const TileStep& step, const Runs& depth) const;

  /// The kept rows of the tile that starts with that one.
  [[nodiscard]] Runs tile_from(Index first) const;
  [[nodiscard]] Index tiles_per_stripe() const;
};

struct BatchTask : Task {
  enum class Kind {
    fence,  ///< only orders
    load,   ///< of `buffer`
    clear_totals,
    pack,
    multiply,
    check,
    store,
    conclude,  ///< waits for what the step's kernels and its check have found
    merge_expected_totals,
    merge_totals,
    finish_totals,
  };
  Kind kind = Kind::fence;
  TileBuffer buffer = TileBuffer::end;
};

/// A worker's tasks in a batch. A stripe is all the tiles of some pages and columns, and so has their totals.
class BatchSchedule {
 public:
  /// Workers that merge their totals give the same `tiles`: the most that one of them has in a stripe.
  BatchSchedule(const TileWork& work, Index tiles);

  [[nodiscard]] Index rounds() const { return stripes_ * (steps_ + (work_.reduces ? 1 : 0)); }

  /// The rounds must be asked for in order.
  void make_round(Index round);

  [[nodiscard]] const TileWork& work() const { return work_; }

  /// Of the latest round.
  [[nodiscard]] const std::vector<BatchTask>& tasks() const { return tasks_; }
  [[nodiscard]] const TileStep& step() const { return step_; }

 private:
  using Kind = BatchTask::Kind;

  void begin_stripe(Index stripe);
  void add_step(Index number);
  void end_stripe();
  void load(TileBuffer buffer);
  void store();
  void kernel(Kind kind, const char* name);

  TileWork work_;
  Index steps_per_tile_;
  Index steps_;  ///< in a stripe
  Index stripes_;
  TileStep step_;
  std::array<PageBlock, streamed_buffers.size()> loaded_;
  std::vector<BatchTask> tasks_;
};

}  // namespace gridgemm::detail
