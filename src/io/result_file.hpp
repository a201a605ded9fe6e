#pragma once

#include <future>

#include "io/contents.hpp"
#include "io/naming.hpp"
#include "io/placing.hpp"
#include "io/scratch.hpp"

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

  void start_sync();
  void finish_sync();
  void discard() noexcept;

  /// All ranks have closed the file.
  void commit(const Draft::Attributes& provenance);

 private:
  void prepare(bool overwrite);
  [[nodiscard]] bool compresses() const;
  [[nodiscard]] fs::path compressed_path() const { return path_.parent_path() / "compressed.h5"; }
  [[nodiscard]] Handle<int> await_turn() const;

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
  bool committed_ = false;
};

}  // namespace gridgemm::detail::io
