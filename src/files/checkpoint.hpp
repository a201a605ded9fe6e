#pragma once

#include "core/clock.hpp"
#include "driver/context.hpp"
#include "files/journal.hpp"
#include "io/commit/checkpoint_folder.hpp"
#include "io/input.hpp"
#include "io/output.hpp"
#include "routines/gemm/planner/slabs.hpp"
#include "runtime/product.hpp"

namespace gridgemm::detail {

/// Lets a product from files stop and go on. The unfinished result lies in a folder beside the output, and
/// the inputs, an in-place C too, stay as they are until it is whole. All calls are collective.
class Checkpoint {
 public:
  /// Refuses a checkpoint that was made with other options, or from datasets of other `extents`. The context,
  /// the job and the observer must outlive this.
  Checkpoint(Context& context, const FileProduct& job, const Plan& plan, const std::string& extents,
             const Observer& observer);
  Checkpoint(const Checkpoint&) = delete;
  Checkpoint& operator=(const Checkpoint&) = delete;

  /// Removes the folder unless it holds something worth keeping.
  ~Checkpoint();

  /// Whether an update in place may give its result the order of what it replaces. It may not if its
  /// checkpoint has work in the order that the options give.
  static bool keeps_order(const Communicator& comm, const FileProduct& job);

  [[nodiscard]] OutputMatrix::Resumable resumable() const {
    return {folder_.path(), !journal_.saves.empty(), &folder_.lease()};
  }

  /// Whether an earlier run put the result in place, and ended before it could remove the checkpoint.
  [[nodiscard]] bool published() const { return published_; }

  /// Whether the job asks for fast math, and takes up work that was begun with native math. It must go on so.
  [[nodiscard]] bool stays_native() const { return stays_native_; }

  /// Refuses a checkpoint that was made from other values, and an update that has been applied already.
  /// `old_c` holds the old values. Needs staging.
  void identify(const Product& product);

  /// The output that was made with resumable().
  void attach(std::shared_ptr<OutputMatrix> output) { output_ = std::move(output); }

  /// Takes up what is whole of the earlier work, from the output's matrix into `c` unless they are one.
  /// Returns its fraction.
  double resume(const Matrix& stored, const Matrix& c);

  /// Takes the last slab, if there was one, as finished, and gives the next. Throws Status::stopped if asked
  /// to.
  std::optional<Share> next_slab(const Plan& plan);

  /// Spent writing and saving, in next_slab().
  [[nodiscard]] double seconds_writing() const { return seconds_writing_; }

  /// What the output must carry.
  [[nodiscard]] OutputMatrix::Attributes marks() const;

  /// The whole result has passed its check, and must stay even if it cannot be put in place.
  void keep_finished();

  /// The work is in place, or wrong.
  void discard() { worth_keeping_ = false; }

 private:
  void compare(const Journal::Facts& saved, const Journal::Facts& now, bool values) const;
  [[nodiscard]] Index saved() const { return journal_.saves.empty() ? 0 : journal_.saves.back().done; }
  [[nodiscard]] Matrix lines(const Matrix& matrix, Index from, Index to) const;
  [[nodiscard]] std::string update(const Journal::Facts& options) const;
  void add_save();
  void save();

  Context& context_;
  const FileProduct& job_;
  const Observer& observer_;
  Shape shape_;
  CheckpointFolder folder_;
  Journal journal_;
  bool worth_keeping_ = false;
  bool published_ = false;
  bool stays_native_ = false;

  std::shared_ptr<OutputMatrix> output_;
  Matrix stored_;
  Matrix c_;
  std::optional<SlabSizer> sizer_;
  Index done_ = 0;
  Index under_way_ = 0;
  Stopwatch slab_watch_;
  Stopwatch save_watch_;
  double seconds_writing_ = 0;
};

}  // namespace gridgemm::detail
