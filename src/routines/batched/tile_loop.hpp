#pragma once

#include "check/device_site.hpp"
#include "check/totals.hpp"
#include "kernels/batch/totals.hpp"
#include "routines/batched/run.hpp"
#include "runtime/executor.hpp"

namespace gridgemm::detail {

/// Issues the tasks of one worker's BatchSchedule. Its subclasses are the three ways to compute a tile.
class TileLoop : public TaskSource {
 public:
  struct Job {
    Team& team;
    Worker& worker;
    const Batch& batch;
    const WorkerPart& part;
    const Tiling& tiling;
    BatchFindings& findings;
    const std::vector<std::unique_ptr<TaskSource>>& peers;  ///< the loops that this rank runs side by side
  };

  /// These are in product_loop.cpp, sum_loop.cpp and fused_loop.cpp.
  static std::unique_ptr<TileLoop> of_products(const Job& job, const BatchSchedule& schedule);
  static std::unique_ptr<TileLoop> of_sums(const Job& job, const BatchSchedule& schedule);
  static std::unique_ptr<TileLoop> fused(const Job& job, const BatchSchedule& schedule);

  TileLoop(const Job& job, BatchSchedule schedule)
      : TaskSource(job.worker), job_(job), schedule_(std::move(schedule)) {}

  [[nodiscard]] Index rounds() const final { return schedule_.rounds(); }
  std::size_t make_round(Index round) final;
  [[nodiscard]] const Task& task(std::size_t number) const final { return schedule_.tasks()[number]; }
  void issue(std::size_t number) final;
  [[nodiscard]] Word word() const final { return Word::f64; }

 protected:
  using Pages = kernels::Pages;

  /// The tasks of those names. Unless a subclass does otherwise, the last adds what the check finds to the
  /// verdict.
  virtual void pack() {}
  virtual void multiply() = 0;
  virtual void check() = 0;
  virtual void conclude();

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] const TileStep& step() const { return schedule_.step(); }
  [[nodiscard]] Device& device() const { return worker.device(); }
  [[nodiscard]] std::byte* memory(TileBuffer buffer) const {
    return worker.scratch() + job_.tiling.offset(buffer);
  }

  /// The step's pages and kept rows, and its columns of the result and of A.
  [[nodiscard]] Index pages() const { return step().pages.count; }
  [[nodiscard]] Index rows() const { return step().kept.count; }
  [[nodiscard]] const Runs& cols() const { return step().cols; }
  [[nodiscard]] const Runs& depth() const { return step().depth; }

  [[nodiscard]] PartialSums partial_sums() const;

  /// The tile's blocks on the device; without data where the part has no such source.
  Pages a(const Runs& depth);
  Pages b(const Runs& depth);
  Pages c();
  Pages inner(const Runs& depth);
  static Pages turned(const Pages& pages, Op op);

  Pages result();

  /// On the compute queue.
  void gather(const kernels::Gathering& how) const;
  void total(kernels::Totalling how) const;

  /// The stripe's, in two rows; see kernels::Totalling.
  [[nodiscard]] Pages totals() const;

  /// A pinned word for a step's kernels to set. Reading it waits for them.
  [[nodiscard]] Index* cleared_flag() const;
  [[nodiscard]] bool flag_is_set() const;

  // The rest is in tile_check.cpp.

  [[nodiscard]] bool checks() const { return job_.tiling.terms.check; }
  [[nodiscard]] Claim tile_claim() const;

  /// One of the user's operands, for that claim.
  Pages operand(Role role, const Runs& depth);
  [[nodiscard]] DeviceSite site(const Claim& claim, DeviceSite::Operands operands) const;

  /// Freivalds' test.
  void start_check(const Claim& claim, DeviceSite::Operands operands);
  std::optional<Finding> finish_check();

  /// Adds a tile to the totals that the result is held to.
  void check_totals(const Claim& claim, DeviceSite::Operands operands);

 private:
  [[nodiscard]] const TileWork& work() const { return schedule_.work(); }
  void load(TileBuffer buffer, const PageBlock& block);
  Pages fetch(TileBuffer buffer, const Runs& depth);
  [[nodiscard]] Pages kept_rows(const Pages& block) const;
  void clear_totals();
  void finish_totals();
  void merge_expected_totals();
  void await() const;
  [[nodiscard]] Slack own_slack() const;
  [[nodiscard]] Tolerance tolerance() const;
  void judge_totals();
  void record(const Finding& found, Index first_row);

  Job job_;
  BatchSchedule schedule_;
  std::array<PageBlock, streamed_buffers.size()> loaded_;
  std::optional<DeviceSite> test_site_;
  std::optional<Freivalds> test_;
  std::optional<ExpectedTotals> expected_;
};

}  // namespace gridgemm::detail
