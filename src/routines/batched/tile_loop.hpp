#pragma once

#include "check/device_site.hpp"
#include "check/totals.hpp"
#include "kernels/batch/totals.hpp"
#include "routines/batched/run.hpp"

namespace gridgemm::detail {

/// Takes one worker through its piece of a batch. A stripe is all the tiles of some pages and columns, and so
/// has their totals. Each step is issued in three calls, so that a rank's workers run side by side.
class TileLoop {
 public:
  struct Job {
    Team& team;
    Worker& worker;
    const Batch& batch;
    const WorkerPart& piece;
    const Tiling& tiling;
    BatchFindings& findings;
  };

  /// These are in product_walk.cpp, sum_walk.cpp and fused_walk.cpp.
  static std::unique_ptr<TileLoop> of_products(const Job& job);
  static std::unique_ptr<TileLoop> of_sums(const Job& job);
  static std::unique_ptr<TileLoop> fused(const Job& job);

  explicit TileLoop(const Job& job);
  virtual ~TileLoop() = default;

  [[nodiscard]] Index stripes() const;
  void begin(Index stripe);

  /// Of the stripe's rows.
  [[nodiscard]] double done() const {
    return busy() ? double(kept_.start - job_.piece.kept.start) / double(job_.piece.kept.count) : 1;
  }
  [[nodiscard]] bool busy() const { return kept_.count > 0; }

  virtual void prepare() = 0;
  virtual void multiply() = 0;
  void conclude();

  /// Under a reduction: the worker's part in adding up all workers' totals, and then their way to the result.
  CollectiveArgs offer_totals();
  static void merge_expected_totals(const Communicator& comm, std::span<TileLoop* const> walks);
  void end(bool merged);

 protected:
  using Pages = kernels::Pages;

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] Device& device() const { return job_.worker.device(); }
  [[nodiscard]] std::byte* memory(Slot slot) const {
    return job_.worker.scratch() + job_.tiling.offset(slot);
  }

  /// The step's pages and kept rows, and its columns of the result and of A.
  [[nodiscard]] Index pages() const { return pages_.count; }
  [[nodiscard]] Index rows() const { return kept_.count; }
  [[nodiscard]] const Runs& cols() const { return cols_; }
  [[nodiscard]] const Runs& depth() const { return job_.batch.b ? depth_ : cols_; }
  [[nodiscard]] bool first_step() const { return depth_.start == 0; }
  [[nodiscard]] bool last_step() const { return depth_.start + depth_.count >= k_; }

  [[nodiscard]] Sweeps sweeps() const;

  /// The tile's blocks on the device, loaded if they must be; without data where the piece has no such
  /// source.
  Pages a(const Runs& depth);
  Pages b(const Runs& depth);
  Pages c();
  Pages inner(const Runs& depth);
  static Pages turned(const Pages& pages, Op op);

  /// Where the tile of the result goes, and then its way out.
  Pages result();
  void deliver();

  /// On the compute queue.
  void gather(const kernels::Gathering& work) const;
  void total(kernels::Totalling work) const;

  /// The stripe's, in two rows; see kernels::Totalling.
  [[nodiscard]] Pages totals() const;

  /// A pinned word for a step's kernels to set. Reading it waits for them.
  [[nodiscard]] Index* cleared_flag() const;
  [[nodiscard]] bool flag_is_set() const;

  // The rest is in walk_check.cpp.

  [[nodiscard]] bool checks() const { return job_.tiling.terms.check; }
  [[nodiscard]] Claim tile_claim() const;

  /// One of the user's operands, for that claim.
  Pages operand(Role role, const Runs& depth);
  [[nodiscard]] DeviceSite site(const Claim& claim, DeviceSite::Operands operands) const;

  /// Freivalds' test. Unless a walk does otherwise, the end of the step adds what it finds to the verdict.
  void start_check(const Claim& claim, DeviceSite::Operands operands);
  std::optional<Finding> finish_check();
  virtual void conclude_step();

  /// Adds a tile to the totals that the result is held to.
  void check_totals(const Claim& claim, DeviceSite::Operands operands);

 private:
  void enter_tile(Index first_kept);
  void order(Queue first, Queue then) const;
  Pages fetch(Slot slot, const std::optional<Source>& source, const Runs& rows, const Runs& cols);
  Pages kept_rows(const Pages& block);
  [[nodiscard]] PageBlock result_block() const;
  void await() const;
  [[nodiscard]] Slack own_slack() const;
  [[nodiscard]] Tolerance tolerance() const;
  void judge_totals();
  void record(const Finding& found, Index first_row);

  Job job_;
  Index k_;
  Runs pages_;  ///< positions among the piece's
  Runs kept_;
  Runs rows_;
  Runs cols_;
  Runs depth_;
  Runs listed_;  ///< the kept rows that are on the device
  std::array<PageBlock, std::size_t(Slot::result) + 1> loaded_;
  Segment segment_;
  std::optional<DeviceSite> test_site_;
  std::optional<Freivalds> test_;
  std::optional<ExpectedTotals> expected_;
};

}  // namespace gridgemm::detail
