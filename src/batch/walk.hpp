#pragma once

#include "batch/inspector.hpp"
#include "batch/tiling.hpp"

namespace gridgemm::detail {

/// Takes one worker through its piece of a batch. A stripe is all the tiles of some pages and columns, and so
/// has their totals. Each step is issued in three calls, so that a rank's workers run side by side.
class Walk {
 public:
  struct Job {
    Team& team;
    Worker& worker;
    const Batch& batch;
    const Piece& piece;
    const Tiling& tiling;
    Inspector* inspector;  ///< null when nothing is checked
  };

  /// These are in product_walk.cpp and fused_walk.cpp.
  static std::unique_ptr<Walk> of_products(const Job& job);
  static std::unique_ptr<Walk> fused(const Job& job);

  explicit Walk(const Job& job);
  virtual ~Walk() = default;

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
  Party offer_totals();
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

  /// The step's blocks on the device, loaded if they must be; without data where the piece has no such
  /// source.
  Pages a();
  Pages b();
  Pages c();
  Pages inner();
  static Pages turned(const Pages& pages, Op op);

  /// Where the tile of the result goes, and then its way out.
  Pages result();
  void deliver();

  /// On the compute queue, and checked. `what` names `work.to`.
  void gather(const kernels::Gathering& work, const char* what) const;
  Pages total(const Pages& from, bool squares, std::byte* to) const;

  /// Adds the rows, or their squares, to the stripe's totals.
  void add_to_totals(const Pages& from, bool squares) const;

  /// Blocks the host until the compute queue is empty.
  void await() const;

 private:
  void enter_tile(Index first_kept);
  void order(Queue first, Queue then) const;
  Pages fetch(Slot slot, const std::optional<Source>& source, const Runs& rows, const Runs& cols);
  Pages kept_rows(const Pages& block);
  [[nodiscard]] Block result_block() const;
  [[nodiscard]] Pages totals() const;

  Job job_;
  Index k_;
  Runs pages_;  ///< positions among the piece's
  Runs kept_;
  Runs rows_;
  Runs cols_;
  Runs depth_;
  Runs listed_;  ///< the kept rows that are on the device
  std::array<Block, std::size_t(Slot::result) + 1> loaded_;
  Segment segment_;
};

}  // namespace gridgemm::detail
