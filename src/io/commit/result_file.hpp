#pragma once

#include <future>

#include "io/commit/atomic_replace.hpp"
#include "io/commit/contents.hpp"
#include "io/commit/scratch.hpp"
#include "io/naming.hpp"

namespace gridgemm::detail::io {

/// The hidden file in which a result is built, whole but for its values, and its way into the target. Its
/// calls are those of an output, and are collective as they are there.
class ResultFile {
 public:
  /// Unless `group`, there is one dataset, whose name is empty.
  ResultFile(const Communicator& comm, const std::string& typed, std::span<const NewDataset> datasets,
             bool group, const Writing& writing, std::optional<OutputMatrix::Resumable> resumable = {});

  [[nodiscard]] const MatrixName& name() const { return name_; }
  [[nodiscard]] const Contents& contents() const { return contents_; }
  [[nodiscard]] const fs::path& path() const { return path_; }

  /// With errors agreed on, and about this result.
  void on_each_rank(const std::function<void()>& work) const;

  /// Throws if another job has taken over the checkpoint, as the file is then that job's.
  void require_own_folder() const;

  /// Now and then starts writing back, so that little is left to sync in the end. Not collective.
  void note_written(Index bytes);

  void start_sync();
  void finish_sync();
  void discard() noexcept;

  /// Once, after all ranks have closed the file.
  void commit(const PendingOutput::Attributes& provenance);

 private:
  void prepare(const Writing& writing);
  void prepare_npy(const Writing& writing);
  void start_own_sync();
  void sync();
  [[nodiscard]] bool is_npy() const { return name_.dataset.empty(); }
  [[nodiscard]] bool compresses() const;
  [[nodiscard]] fs::path compressed_path() const { return path_.parent_path() / "compressed.h5"; }
  [[nodiscard]] fs::path interleaved_path() const { return path_.parent_path() / "interleaved.npy"; }

  const Communicator& comm_;
  std::optional<OutputMatrix::Resumable> resumable_;
  Contents contents_;
  bool compress_;
  MatrixName name_;
  Target target_;                     ///< on rank 0
  std::unique_ptr<Scratch> scratch_;  ///< on rank 0, until commit()
  fs::path path_;
  Index bytes_ = 0;
  Handle<int> descriptor_;
  std::future<void> syncing_;
  Index unsynced_ = 0;
  bool copied_ = false;  ///< the target will get a copy of it, so on one node it need never reach the disk
};

}  // namespace gridgemm::detail::io
